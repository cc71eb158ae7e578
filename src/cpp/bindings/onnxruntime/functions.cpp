#include "bindings/onnxruntime/functions.hpp"

namespace pineon::ort {
namespace {

// Null would mean success, so there has to be a status that needs no memory. It is never destroyed.
Status* const kOutOfMemory = new Status{Code::fail, "out of memory"};

Status* new_status(Code code, const char* message) noexcept {
  try {
    return new Status{code, message ? message : ""};
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  }
}

}  // namespace

void refuse(const std::string& message, Code code) { throw Status{code, message}; }

void Functions::add_row(Row row) { rows.push_back(row); }

void Functions::add_idle(const char* name) {
  add_plain(name, +[]() -> Status* { return nullptr; });
}

void Functions::refuse_null() { refuse("an argument is a null pointer"); }

Status* Functions::status_of_exception() noexcept {
  try {
    throw;
  } catch (const Status& status) {
    return new_status(status.code, status.message.c_str());
  } catch (const std::bad_alloc&) {
    return kOutOfMemory;
  } catch (const std::exception& error) {
    return new_status(Code::fail, error.what());
  }
}

void add_statuses(Functions& functions) {
  functions.add_plain("CreateStatus", new_status);
  functions.add_plain("GetErrorCode", +[](const Status* status) { return status->code; });
  functions.add_plain("GetErrorMessage", +[](const Status* status) { return status->message.c_str(); });
  functions.add_plain(
      "ReleaseStatus", +[](Status* status) {
        if (status != kOutOfMemory) delete status;
      });
}

std::vector<Functions::Row> served_functions() {
  Functions functions;
  for (auto add : {add_statuses, add_memory, add_tensors, add_options, add_sessions, add_metadata, add_io_binding})
    add(functions);
  return functions.rows;
}

}  // namespace pineon::ort
