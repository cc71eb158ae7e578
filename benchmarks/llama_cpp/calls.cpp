// The few calls that benchmarks/language.py makes, so that it needs none of llama.cpp's structs.
#include <llama.h>

extern "C" {

llama_context* open_model(const char* path, int tokens) {
  llama_log_set([](ggml_log_level, const char*, void*) {}, nullptr);
  llama_backend_init();
  llama_model* model = llama_model_load_from_file(path, llama_model_default_params());
  llama_context_params options = llama_context_default_params();
  options.n_ctx = tokens;
  return model ? llama_init_from_model(model, options) : nullptr;
}

// Keeps the first `past` tokens of the cache, reads `count` more, and gives the last one's logits.
const float* feed(llama_context* context, int threads, int past, llama_token* tokens, int count) {
  llama_set_n_threads(context, threads, threads);
  llama_memory_seq_rm(llama_get_memory(context), 0, past, -1);
  return llama_decode(context, llama_batch_get_one(tokens, count)) ? nullptr : llama_get_logits_ith(context, -1);
}
}
