// The layout of Lwt's promises, which has been the same since Lwt 3.2.
//
// A promise is a block with tag 0 and one field, its state. A state has one field too.
#pragma once

enum {
  // The tags of a state that is not resolved. A pending one points to its waiters, and a proxy to
  // another promise.
  OCS_LWT_PENDING = 2,
  OCS_LWT_PROXY = 3,

  // The waiters are a record with these fields, and last a count.
  OCS_LWT_CALLBACKS = 0,
  OCS_LWT_CANCEL_CALLBACKS = 1,
  OCS_LWT_HOW_TO_CANCEL = 2,  // The field is a block if the promise waits for other promises.
  OCS_LWT_WAITERS_SIZE = 4,

  // A list of callbacks is an integer if it is empty, and otherwise has one of these tags.
  OCS_LWT_CONCATENATION = 0,
  // A callback node has a closure as its last field.
  OCS_LWT_CALLBACK_NODE = 1,
  // A removable node, of Lwt.pick for example, has a `ref` to an optional closure, which wraps the
  // callback. Among the cancel callbacks, it has the promise's node in an Lwt_sequence.
  OCS_LWT_REMOVABLE_NODE = 2,
};
