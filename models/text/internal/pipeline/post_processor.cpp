#include <reel/models/text/internal/pipeline/post_processor.h>

#include <algorithm>

namespace reel::text::pipeline {

PostProcessor::PostProcessor(const Json& json, int64_t vocabulary) {
  bool has_template = false;
  for (const Step& step : steps_of(json, "post-processor", "processors")) {
    if (step.type == "ByteLevel") {
      step.allow("add_prefix_space trim_offsets use_regex");  // it changes only offsets, and Reel gives none
      continue;
    }
    take(step);
    if (has_template) throw Error("Reel lacks a second post-processor that adds tokens, as {} does", step.type);
    has_template = true;
  }
  if (std::ranges::count(single_.ids, second_text) > 0) throw Error("the template for a single text has $B");
  for (const Framed* layout : {&single_, &pair_}) {
    for (const int64_t id : layout->ids) {
      if (id >= vocabulary) throw Error("the post-processor adds the id {}, but there are {} tokens", id, vocabulary);
    }
  }
}

void PostProcessor::take(const Step& step) {
  if (step.type == "TemplateProcessing") {
    step.allow("single pair special_tokens");
    single_ = template_from(step.options.at("single"), member(step.options, "special_tokens"));
    pair_ = template_from(step.options.at("pair"), member(step.options, "special_tokens"));
    return;
  }
  if (step.type != "BertProcessing" && step.type != "RobertaProcessing") step.refuse();
  step.allow("cls sep trim_offsets add_prefix_space");
  const int64_t start = id_from(step.options.at("cls").at(1));
  const int64_t end = id_from(step.options.at("sep").at(1));
  single_ = {{start, first_text, end}, {0, 0, 0}};
  if (step.type == "BertProcessing") {
    pair_ = {{start, first_text, end, second_text, end}, {0, 0, 0, 1, 1}};
  } else {
    pair_ = {{start, first_text, end, end, second_text, end}, {0, 0, 0, 0, 0, 0}};
  }
}

Framed PostProcessor::template_from(const Json& parts, const Json& special_tokens) {
  Framed layout;
  for (const Json& part : parts) {
    const bool is_text = part.contains("Sequence");
    const Json& fields = part.at(is_text ? "Sequence" : "SpecialToken");
    const std::string name = fields.at("id");
    if (is_text) {
      if (name != "A" && name != "B") throw Error("the template has ${}, but the texts are $A and $B", name);
      layout.ids.push_back(name == "A" ? first_text : second_text);
    } else {
      for (const Json& id : special_tokens.at(name).at("ids")) layout.ids.push_back(id_from(id));
    }
    layout.segments.resize(layout.ids.size(), id_from(fields.at("type_id")));
    if (layout.ids.size() > most_steps) throw Error("a template has more parts than the limit of {}", most_steps);
  }
  return layout;
}

Framed PostProcessor::operator()(const Ids& first, const Ids* second) const {
  const Framed& layout = second ? pair_ : single_;
  Framed framed;
  for (size_t i = 0; i < layout.ids.size(); ++i) {
    if (layout.ids[i] >= 0) {
      framed.ids.push_back(layout.ids[i]);
    } else {
      const Ids& text = second && layout.ids[i] == second_text ? *second : first;
      framed.ids.insert(framed.ids.end(), text.begin(), text.end());
    }
    framed.segments.resize(framed.ids.size(), layout.segments[i]);
  }
  return framed;
}

}  // namespace reel::text::pipeline
