// Reads a cache entry: a folder with an index, and the files that hold its entries. `pineon/cache/` writes them.
#pragma once
#include "pineon/data.hpp"

namespace pineon {

struct CacheEntry {
  struct Place {
    std::string file;
    int64_t offset;
    uint32_t checksum;
  };

  // A list of the key, the graphs that have been compiled, and then what only Python reads. Each graph is a list too,
  // which begins with the data of its usual `Session`'s settings and of its `Model`. The first is the file's own.
  Data contents;
  std::vector<Place> places;  // of its entries, which are mapped, so that processes share them
};

// Throws std::invalid_argument if any of it is missing or damaged, or if another user could have written it.
// The key is for the caller to check.
CacheEntry read_cache_entry(const std::string& folder);

}  // namespace pineon
