#include <reel/models/seq2seq/attention_page.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::seq2seq {
namespace {

constexpr int64_t most_sentences = 200;
constexpr int64_t most_cells = 500'000;

constexpr auto top = R"(<!DOCTYPE html>
<html>
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Attention</title>
<style>
:root { color-scheme: light dark; }
body { font: 16px/1.5 system-ui, "Noto Sans CJK SC", "PingFang SC", "Microsoft YaHei", sans-serif; margin: 2rem; }
section { border-top: 1px solid #8886; padding: 1rem 0; overflow-x: auto; }
h1 { font-size: 1.4rem; margin: 0; }
h2 { font-size: .8rem; font-weight: normal; opacity: .7; margin: 0; }
p { margin: .2rem 0; max-width: 60rem; overflow-wrap: anywhere; }
.output { font-weight: 600; }
table { border-spacing: 1px; margin-top: .8rem; }
th { font-weight: normal; white-space: pre; line-height: 1.2; padding: 0; }
thead th { vertical-align: bottom; padding-bottom: .3rem; }
thead .long { writing-mode: vertical-rl; display: inline-block; vertical-align: bottom; }
tbody th { text-align: right; padding-right: .5rem; }
td { min-width: 1.5rem; height: 1.5rem; padding: 0; background: rgb(30 110 240 / var(--w, 0)); box-shadow: inset 0 0 0 1px #8882;
     print-color-adjust: exact; }
tbody tr:hover th { color: rgb(30 110 240); }
td:hover { outline: 2px solid; }
</style>
</head>
<body>
<h1>Attention</h1>
<p>Each row is a token of the output, and shows which tokens of the source the model looked at to choose it. The stronger the
colour, the greater the weight; point at a cell to read it.</p>
)";

std::string escaped(std::string_view text) {
  std::string html;
  for (char c : text) {
    const bool is_special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    html += is_special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return html;
}

/// A token that is nothing but space would not show.
std::string label(const std::string& token) {
  const std::string visible = text::trim(token);
  return visible.empty() ? "\u2423" : visible;
}

std::string table(const Alignment& alignment) {
  std::string html = "<table>\n<thead><tr><th></th>";
  for (const std::string& token : alignment.source) {
    const bool is_long = text::code_points(label(token)).size() > 1;
    html += fmt::format("<th scope=col><span{}>{}</span></th>", is_long ? " class=long" : "", escaped(label(token)));
  }
  html += "</tr></thead>\n<tbody>\n";
  const std::vector<double> weights = alignment.weights.to_vector<double>();
  for (auto weight = weights.begin(); const std::string& token : alignment.target) {
    html += fmt::format("<tr><th scope=row><bdi>{}</bdi></th>", escaped(label(token)));
    for (size_t column = 0; column < alignment.source.size(); ++column, ++weight) {
      html += *weight < 0.005 ? "<td></td>" : fmt::format(R"(<td style="--w:{0:.2f}" title="{0:.2f}"></td>)", *weight);
    }
    html += "</tr>\n";
  }
  return html + "</tbody>\n</table>\n";
}

}  // namespace

bool AttentionPage::add(int64_t line, std::string_view source, const Translation& translation) {
  if (translation.sentences.empty()) {
    if (translation.alignment.weights.defined()) return add_table(fmt::format("Line {}", line), source, translation);
    throw Error("AttentionPage: the translation of line {} has no alignment", line);
  }
  for (size_t number = 0; const Translation& sentence : translation.sentences) {
    const std::string heading = fmt::format("Line {}, sentence {}", line, ++number);
    const bool is_copied = !sentence.alignment.weights.defined();
    if (!is_copied && !add_table(heading, sentence.source, sentence)) return false;
  }
  return true;
}

bool AttentionPage::add_table(const std::string& heading, std::string_view source, const Translation& translation) {
  if (count_ >= most_sentences || cells_ >= most_cells) return false;
  ++count_;
  cells_ += translation.alignment.weights.numel();
  sections_ += fmt::format(
      "<section>\n<h2>{}, score {:.3f}</h2>\n<p dir=auto>{}</p>\n<p dir=auto class=output>{}</p>\n{}</section>\n",
      heading, translation.score, escaped(source), escaped(translation.text), table(translation.alignment));
  return true;
}

std::string AttentionPage::html() const { return top + sections_ + "</body>\n</html>\n"; }

}  // namespace reel::seq2seq
