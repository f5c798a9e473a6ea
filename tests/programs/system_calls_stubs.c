// The C side of system_calls.ml.
#include <caml/mlvalues.h>
#include <caml/signals.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

enum { kEpoll, kReceive, kAccept, kWrite };

static char data[1 << 20];

static void require(int holds, const char* call) {
  if (holds) return;
  perror(call);
  _exit(1);
}

static void* drain(void* descriptor) {
  char piece[1 << 16];
  while (read(*(int*)descriptor, piece, sizeof piece) > 0) usleep(200);
  return NULL;
}

static void write_whole(void) {
  int ends[2];
  pthread_t reader = 0;
  require(pipe(ends) == 0 && pthread_create(&reader, NULL, drain, ends) == 0, "pipe");
  require(write(ends[1], data, sizeof data) == sizeof data, "write");
  close(ends[1]);
  pthread_join(reader, NULL);
  close(ends[0]);
}

// Makes one call, which must end by its timeout or with all its data written.
static void call(long kind, int milliseconds) {
  if (kind == kWrite) return write_whole();
  const int fd = kind == kEpoll ? epoll_create1(0)
                                : socket(AF_UNIX, kind == kAccept ? SOCK_STREAM : SOCK_DGRAM, 0);
  const struct timeval timeout = {milliseconds / 1000, milliseconds % 1000 * 1000L};
  const struct sockaddr_un unnamed = {.sun_family = AF_UNIX};
  struct epoll_event event;
  if (kind == kEpoll) {
    require(epoll_wait(fd, &event, 1, milliseconds) == 0, "epoll_wait");
  } else {
    require(setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                bind(fd, (const struct sockaddr*)&unnamed, sizeof unnamed.sun_family) == 0,
            "bind");
    if (kind == kReceive) require(recv(fd, &event, 1, 0) < 0 && errno == EAGAIN, "recv");
    if (kind == kAccept)
      require(listen(fd, 1) == 0 && accept(fd, NULL, NULL) < 0 && errno == EAGAIN, "accept");
  }
  close(fd);
}

value call_once(value kind) {
  caml_enter_blocking_section();
  call(Long_val(kind), 1);
  caml_leave_blocking_section();
  return Val_unit;
}

value call_for_ever(value kind) {
  caml_enter_blocking_section();
  while (1) call(Long_val(kind), 3600 * 1000);
}
