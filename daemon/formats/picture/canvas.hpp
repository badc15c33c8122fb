// Draws labelled plots with cairo.
#pragma once

#include <cairo.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace spectrad {

class Canvas {
 public:
  using Colour = std::uint32_t;  // 0xRRGGBB

  struct Box {
    double left, top, width, height;

    double right() const { return left + width; }
    double bottom() const { return top + height; }
  };

  // The values at a box's left and right, or top and bottom.
  struct Scale {
    double first, last;
    std::string label;

    double share(double value) const { return (value - first) / (last - first); }
  };

  enum class Side { left, right, bottom };

  static constexpr Colour ink = 0x202020;

  Canvas(int width, int height);

  // `anchor` is the share of the text that lies before the point.
  void text(const std::string& words, double x, double y, double anchor, Colour colour = ink);

  void axis(const Box& box, Side side, const Scale& scale);
  void curve(const Box& box, std::span<const double> values, const Scale& scale, Colour colour);
  void image(const Box& box, std::span<const Colour> pixels, int columns);

  std::string png() const;

 private:
  void use(Colour colour);

  std::unique_ptr<cairo_surface_t, void (*)(cairo_surface_t*)> surface_;
  std::unique_ptr<cairo_t, void (*)(cairo_t*)> pen_;
};

}  // namespace spectrad
