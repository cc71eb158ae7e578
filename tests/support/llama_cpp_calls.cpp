// The calls that the tests make of llama.cpp, so that they need none of its structs.
#include <llama.h>

#include <algorithm>

namespace {

llama_model* opened(const char* path, bool vocabulary_only) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  llama_model_params options = llama_model_default_params();
  options.vocab_only = vocabulary_only;
  return llama_model_load_from_file(path, options);
}

}  // namespace

extern "C" {

// Every token's. Gives 0 if all went well.
int logits(const char* path, const llama_token* tokens, int count, float* result) {
  llama_model* model = opened(path, false);
  if (!model) return -1;
  llama_context_params options = llama_context_default_params();
  options.n_ctx = count, options.n_threads = options.n_threads_batch = 1;
  options.n_ubatch = 16;  // a build with BLAS would take more rows in floats, which a Pi's does not
  llama_context* context = llama_init_from_model(model, options);
  llama_batch batch = llama_batch_init(count, 0, 1);
  batch.n_tokens = count;
  for (int n = 0; n < count; ++n)
    batch.token[n] = tokens[n], batch.pos[n] = n, batch.n_seq_id[n] = 1, batch.seq_id[n][0] = 0, batch.logits[n] = true;
  const int status = llama_decode(context, batch);
  const size_t vocabulary = llama_vocab_n_tokens(llama_model_get_vocab(model));
  if (!status) std::copy_n(llama_get_logits(context), count * vocabulary, result);
  llama_batch_free(batch), llama_free(context), llama_model_free(model);
  return status;
}

// With no special tokens added or found. Gives their count.
int tokenize(const char* path, const char* text, int bytes, llama_token* result, int room) {
  llama_model* model = opened(path, true);
  if (!model) return -1;
  const int count = llama_tokenize(llama_model_get_vocab(model), text, bytes, result, room, false, false);
  llama_model_free(model);
  return count;
}
}
