#pragma once

#include <array>
#include <string_view>

namespace tenspect {

/// What libraries call the sibling modules that run at one point of a model.
struct ModuleStage {
  /// Modules that have one role everywhere, separated by "|", each with its names.
  std::string_view roles;
  /// Globs for the others.
  std::string_view others;
};

/// In the order in which they run. Numbered layers, and names that no row has, run at the empty
/// one.
inline constexpr auto kModuleStages = std::to_array<ModuleStage>({
    {"embed embedding embed_tokens token_embd tok tok_emb tok_embeddings word_embeddings wte",
     "input inputs input_ids inp_* tokens pixel_values shared embedder embeddings embed_positions "
     "tok*_emb* pos*_emb* patch_emb* word_emb* wpe stem"},
    {"", "drop rotary_emb"},
    {"ln_1 ln1 norm1 input_layernorm layernorm_before attn_norm attention_norm", ""},
    {"q q_proj q_lin wq query attn_q | k k_proj k_lin wk key attn_k | v v_proj v_lin wv value "
     "attn_v",
     "c_attn qkv* in_proj [qkv]_* [qkv]cur query*"},
    {"", "self self_attn attn attention selfattention"},
    {"", "attn_out* cross* encoder_attn"},
    {"ln_2 ln2 norm2 post_attention_layernorm layernorm_after ffn_norm mlp_norm", "sa_layer_norm"},
    {"gate gate_proj w1 ffn_gate | up up_proj w3 ffn_up",
     "c_fc fc1 lin1 linear1 wi dense intermediate conv convolution"},
    {"", ""},
    {"", "mid_block c_proj o o_proj out_proj out_lin proj fc2 lin2 linear2 down_proj wo ffn_out"},
    {"", "decoder up_blocks"},
    {"", "*norm* ln_f final*"},
    {"", "out output* *_out *dropout last* pooler"},
    {"head lm_head output", "*head *logits classifier result* probs loss"},
});

}  // namespace tenspect
