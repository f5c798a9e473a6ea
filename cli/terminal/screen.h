// Takes over the whole terminal through ncurses, for `top`.
#pragma once

#include <string>

#include "daemon/linux/clock.h"

namespace ocs {

class Screen {
 public:
  enum class Style { kPlain, kHeading, kSelected };
  // `wait_for_key` returns one of these codes, or else the key's character.
  enum Key : int { kNone = -1, kUp = -2, kDown = -3, kResized = -4 };

  // The constructor throws unless standard input and output are a terminal.
  Screen();
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  [[nodiscard]] int rows() const;
  void begin() const;
  // Writes `text` on a row of the screen, cut to the terminal's width.
  void put(int row, const std::string& text, Style style = Style::kPlain) const;
  void show() const;
  [[nodiscard]] int wait_for_key(Time timeout) const;
};

}  // namespace ocs
