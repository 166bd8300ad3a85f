#pragma once

#include <string>
#include <vector>

// BERT keeps Reel's own names for its weights, since users have files that plain `save` wrote under them.
namespace reel::bert {

/// One of the kinds of folder.
struct Variant {
  std::string model_type;
  std::string body;        ///< what a model with a head puts before the names of its body
  std::string class_stem;  ///< of transformers' classes

  bool is_albert() const { return body == "albert"; }
  bool is_roberta() const { return body == "roberta"; }
};

/// Throws for another architecture.
Variant variant_of(const std::string& model_type);

/// transformers' name for one of the model's weights, without the body's prefix. An `in_proj` has three: of the
/// queries, the keys and the values. RoBERTa's pooler is a part of its classifier, if it has one.
std::vector<std::string> their_names(const std::string& name, const Variant& variant, bool has_classifier);

/// Whether such a name is of the body, and not of a head.
bool is_of_body(const std::string& their_name);

}  // namespace reel::bert
