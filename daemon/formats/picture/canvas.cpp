#include "daemon/formats/picture/canvas.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <system_error>

namespace spectrad {
namespace {

constexpr double font_size = 13;
constexpr double tick_length = 5;

// The least of 1, 2 or 5 times a power of ten that is no less.
double round_step(double least) {
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least) return factor * decade;
  }
  return 10 * decade;
}

}  // namespace

Canvas::Canvas(int width, int height)
    : surface_(cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height),
               cairo_surface_destroy),
      pen_(cairo_create(surface_.get()), cairo_destroy) {
  use(0xffffff);
  cairo_paint(pen_.get());
  cairo_set_line_width(pen_.get(), 1);
  cairo_set_font_size(pen_.get(), font_size);
}

void Canvas::use(Colour colour) {
  cairo_set_source_rgb(pen_.get(), (colour >> 16) / 255.0, (colour >> 8 & 255) / 255.0,
                       (colour & 255) / 255.0);
}

void Canvas::text(const std::string& words, double x, double y, double anchor, Colour colour) {
  cairo_text_extents_t extents;
  cairo_text_extents(pen_.get(), words.c_str(), &extents);
  use(colour);
  cairo_move_to(pen_.get(), x - anchor * extents.x_advance, y + font_size * 0.36);
  cairo_show_text(pen_.get(), words.c_str());
  cairo_new_path(pen_.get());
}

void Canvas::axis(const Box& box, Side side, const Scale& scale) {
  cairo_t* const pen = pen_.get();
  const bool level = side == Side::bottom;
  const double outward = side == Side::left ? -1 : 1;
  const double edge = side == Side::left ? box.left : box.right();
  const double low = std::min(scale.first, scale.last);
  const double span = std::abs(scale.last - scale.first);
  const double step = round_step(span / (level ? box.width / 110 : box.height / 32));
  const int decimals =
      span > 0 ? std::clamp(-static_cast<int>(std::floor(std::log10(step))), 0, 15) : 0;
  for (int tick = 0; span > 0 && tick * step <= span; ++tick) {
    const double value = (std::ceil(low / step) + tick) * step;
    if (value > low + span) break;
    const std::string number = fmt::format("{:.{}f}", value, decimals);
    if (level) {
      const double x = std::floor(box.left + scale.share(value) * box.width) + 0.5;
      text(number, x, box.bottom() + 16, 0.5);
      cairo_move_to(pen, x, box.bottom());
      cairo_rel_line_to(pen, 0, tick_length);
    } else {
      const double y = std::floor(box.top + scale.share(value) * box.height) + 0.5;
      text(number, edge + 8 * outward, y, side == Side::left ? 1 : 0);
      cairo_move_to(pen, edge, y);
      cairo_rel_line_to(pen, tick_length * outward, 0);
    }
    cairo_stroke(pen);
  }
  use(ink);
  cairo_rectangle(pen, box.left - 0.5, box.top - 0.5, box.width + 1, box.height + 1);
  cairo_stroke(pen);
  if (level) return text(scale.label, box.left + box.width / 2, box.bottom() + 36, 0.5);
  cairo_save(pen);
  cairo_translate(pen, edge + 68 * outward, box.top + box.height / 2);
  cairo_rotate(pen, -std::numbers::pi / 2);
  text(scale.label, 0, 0, 0.5);
  cairo_restore(pen);
}

void Canvas::curve(const Box& box, std::span<const double> values, const Scale& scale,
                   Colour colour) {
  const double stride = box.width / static_cast<double>(values.size());
  double x = box.left - stride / 2;
  for (const double value : values) {
    cairo_line_to(pen_.get(), x += stride,
                  box.top + std::clamp(scale.share(value), 0.0, 1.0) * box.height);
  }
  use(colour);
  cairo_set_line_join(pen_.get(), CAIRO_LINE_JOIN_ROUND);
  cairo_stroke(pen_.get());
}

void Canvas::image(const Box& box, std::span<const Colour> pixels, int columns) {
  const auto width = static_cast<int>(box.width);
  const auto height = static_cast<int>(box.height);
  const int rows = static_cast<int>(pixels.size()) / columns;
  cairo_surface_flush(surface_.get());
  auto* const all = reinterpret_cast<Colour*>(cairo_image_surface_get_data(surface_.get()));
  if (all == nullptr || rows == 0) return;
  const std::ptrdiff_t stride = cairo_image_surface_get_stride(surface_.get()) / 4;
  for (int y = 0; y < height; ++y) {
    Colour* const out = all + (static_cast<int>(box.top) + y) * stride + static_cast<int>(box.left);
    for (int x = 0; x < width; ++x)
      out[x] = pixels[y * rows / height * columns + x * columns / width];
  }
  cairo_surface_mark_dirty(surface_.get());
}

std::string Canvas::png() const {
  std::string bytes;
  const auto append = [](void* to, const unsigned char* data, unsigned size) {
    static_cast<std::string*>(to)->append(reinterpret_cast<const char*>(data), size);
    return CAIRO_STATUS_SUCCESS;
  };
  cairo_status_t status = cairo_status(pen_.get());
  if (status == CAIRO_STATUS_SUCCESS)
    status = cairo_surface_write_to_png_stream(surface_.get(), append, &bytes);
  if (status != CAIRO_STATUS_SUCCESS)
    throw std::system_error(EIO, std::generic_category(), cairo_status_to_string(status));
  return bytes;
}

}  // namespace spectrad
