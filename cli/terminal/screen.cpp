#include "cli/terminal/screen.h"

#define NCURSES_NOMACROS
#include <curses.h>
#include <unistd.h>

#include <clocale>
#include <tuple>

#include "symbolizer/base/error.h"

namespace ocs {

Screen::Screen() {
  std::ignore = std::setlocale(LC_CTYPE, "");
  if (isatty(STDIN_FILENO) == 0 || isatty(STDOUT_FILENO) == 0 ||
      newterm(nullptr, stdout, stdin) == nullptr)
    throw Error("top needs a terminal, of a type that TERM names",
                "in a script, use ocsampled export and report");
  cbreak();
  noecho();
  keypad(stdscr, true);
  curs_set(0);
}

Screen::~Screen() { endwin(); }

int Screen::rows() const { return LINES; }

void Screen::begin() const { werase(stdscr); }

void Screen::put(int row, const std::string& text, Style style) const {
  if (wmove(stdscr, row, 0) == ERR) return;
  std::string line = text + std::string(static_cast<std::size_t>(COLS), ' ');
  auto end = static_cast<std::size_t>(COLS);
  while (end > 0 && (line[end] & 0xc0) == 0x80) end--;
  wattrset(stdscr, static_cast<int>(style == Style::kHeading    ? A_BOLD
                                    : style == Style::kSelected ? A_REVERSE
                                                                : A_NORMAL));
  waddnstr(stdscr, line.data(), static_cast<int>(end));
}

void Screen::show() const { wrefresh(stdscr); }

int Screen::wait_for_key(Time timeout) const {
  wtimeout(stdscr, static_cast<int>(timeout / kMillisecond));
  switch (const int key = wgetch(stdscr)) {
    case KEY_UP:
      return kUp;
    case KEY_DOWN:
      return kDown;
    case KEY_RESIZE:
      return kResized;
    default:
      return key;
  }
}

}  // namespace ocs
