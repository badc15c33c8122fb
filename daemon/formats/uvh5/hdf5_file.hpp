// As much of HDF5 as a file of visibilities needs. The calls throw std::system_error.
#pragma once

#include <complex>
#include <filesystem>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pipeline/base/basics.hpp"

namespace spectrad {

// Datasets are named by their paths, and the groups on the way are made as they are needed.
class Hdf5File {
 public:
  // These are stored as h5py stores NumPy's. A flag takes one byte.
  enum class Type { flag, integer, single, dual, complex_single, complex_dual };

  explicit Hdf5File(const std::filesystem::path& path);
  Hdf5File(const Hdf5File&) = delete;
  Hdf5File& operator=(const Hdf5File&) = delete;
  ~Hdf5File();

  // With no shape it is a scalar. Writing one again replaces its value.
  void put(const std::string& name, Type type, const void* values, const std::vector<Count>& shape);
  void put(const std::string& name, Count value) { put(name, Type::integer, &value, {}); }
  void put(const std::string& name, double value) { put(name, Type::dual, &value, {}); }
  void put(const std::string& name, std::span<const Count> values) {
    put(name, Type::integer, values.data(), {std::ssize(values)});
  }
  void put(const std::string& name, std::span<const double> values) {
    put(name, Type::dual, values.data(), {std::ssize(values)});
  }
  void put(const std::string& name, const std::string& text) { put_texts(name, {text}, {}); }
  void put_texts(const std::string& name, const std::vector<std::string>& texts,
                 const std::vector<Count>& shape);

  // A table grows along its first axis, a chunk of that shape at a time. All have as many rows.
  void add_table(const std::string& name, Type type, const std::vector<Count>& chunk);
  void resize_tables(Count rows);
  void write_rows(const std::string& name, Range rows, const void* values);

  void flush() const;

 private:
  using Id = std::int64_t;

  struct Table {
    Id dataset;
    Type type;
    std::vector<Count> chunk;
  };

  Id file_ = -1;
  std::map<std::string, Table> tables_;
};

}  // namespace spectrad
