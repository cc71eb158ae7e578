#include "bindings/onnxruntime/options.hpp"

#include "bindings/onnxruntime/functions.hpp"

namespace pineon::ort {
namespace {

// They tune logs, telemetry and mechanisms that pineon does not have, and change no result.
constexpr const char* kIdle[] = {"DisableCpuMemArena",
                                 "DisableMemPattern",
                                 "DisableTelemetryEvents",
                                 "EnableCpuMemArena",
                                 "EnableMemPattern",
                                 "EnableTelemetryEvents",
                                 "RunOptionsSetRunLogSeverityLevel",
                                 "RunOptionsSetRunTag",
                                 "SetInterOpNumThreads",
                                 "SetLanguageProjection",
                                 "SetSessionExecutionMode",
                                 "SetSessionGraphOptimizationLevel",
                                 "SetSessionLogId",
                                 "SetSessionLogSeverityLevel",
                                 "UpdateEnvWithCustomLogLevel"};

void add_environment(Functions& f) {
  f.add("CreateEnv", [](int, const char*, Environment*& out) { out = new Environment; });
  f.add_release<Environment>("ReleaseEnv");
  f.add("GetAvailableProviders", [](const char* const*& names, int& count) {
    static constexpr const char* kProviders[] = {"CPUExecutionProvider"};
    names = kProviders, count = std::size(kProviders);
  });
  f.add_idle("ReleaseAvailableProviders");
}

void add_session_options(Functions& f) {
  f.add("CreateSessionOptions", [](SessionOptions*& out) { out = new SessionOptions; });
  f.add("CloneSessionOptions",
        [](const SessionOptions& options, SessionOptions*& out) { out = new SessionOptions(options); });
  f.add("SetIntraOpNumThreads", [](SessionOptions& options, int count) { options.threads = count; });
  f.add("EnableProfiling", [](SessionOptions& options, const char*) { options.profiles = true; });
  f.add("DisableProfiling", [](SessionOptions& options) { options.profiles = false; });
  f.add("AddSessionConfigEntry",
        [](SessionOptions& options, const char& key, const char& value) { options.entries[&key] = &value; });
  f.add_release<SessionOptions>("ReleaseSessionOptions");
}

void add_run_options(Functions& f) {
  f.add("CreateRunOptions", [](RunOptions*& out) { out = new RunOptions; });
  f.add("RunOptionsSetTerminate", [](RunOptions& options) { options.terminates = true; });
  f.add("RunOptionsUnsetTerminate", [](RunOptions& options) { options.terminates = false; });
  f.add_release<RunOptions>("ReleaseRunOptions");
}

}  // namespace

void add_options(Functions& functions) {
  for (const char* name : kIdle) functions.add_idle(name);
  add_environment(functions), add_session_options(functions), add_run_options(functions);
}

}  // namespace pineon::ort
