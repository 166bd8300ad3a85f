// Learns to pronounce English from the CMU dictionary, and is tested on words that it never saw.
//
//     reel-demo DICTIONARY             trains one model, and draws where it looks
//     reel-demo DICTIONARY attention   trains with and without attention, and compares them by the length of the input
#include <reel/models/seq2seq/training.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/metrics.h>
#include <reel/reel.h>

#include <algorithm>
#include <array>
#include <map>

#include "seq2seq/progress_bar.h"

namespace {

using namespace reel;
using seq2seq::Translator;
using Pairs = std::vector<text::Pair>;

struct Dictionary {
  Pairs train, test;
};

/// Lines are "word PH PH" and "word(2) PH PH". All the pronunciations of a word go to the same side.
Dictionary read_dictionary(const std::string& path, Generator& generator) {
  constexpr uint64_t words_per_test_word = 50;
  std::map<std::string, bool> is_held_out;
  Dictionary dictionary;
  for (const std::string& line : text::read_lines(path)) {
    const size_t space = line.find(' ');
    if (space == std::string::npos) continue;
    const std::string word = line.substr(0, std::min(space, line.find('(', 1)));
    const bool held_out = is_held_out.try_emplace(word, generator() % words_per_test_word == 0).first->second;
    Pairs& side = held_out ? dictionary.test : dictionary.train;
    side.push_back({word, line.substr(space + 1)});
  }
  if (dictionary.test.empty()) throw Error("{} has too few lines of a word and its sounds", path);
  std::shuffle(dictionary.test.begin(), dictionary.test.end(), generator);
  return dictionary;
}

Translator train(const Pairs& pairs, int64_t steps, std::optional<nn::Score> attention) {
  ProgressBar bar;
  seq2seq::TrainOptions options{.model = seq2seq::RecurrentConfig{.hidden = 128, .attention = attention, .dropout = 0},
                                .source_tokens = text::Tokens::character,
                                .target_tokens = text::Tokens::word,
                                .lr = 8e-3,
                                .dev_size = 0};
  options.fit.steps = steps;
  options.fit.on_step = [&](const optim::Progress& progress) { bar.update(progress); };
  return seq2seq::Trainer(options).train(pairs).translator;
}

std::vector<text::Segment> pronounce(const Translator& translator, const Pairs& pairs) {
  std::vector<std::string> words;
  std::vector<std::string> references;
  std::vector<std::string> outputs;
  for (const auto& [word, sounds] : pairs) {
    words.push_back(word);
    references.push_back(sounds);
  }
  for (const seq2seq::Translation& translation : translator.translate(words)) outputs.push_back(translation.text);
  return text::segments(outputs, references, words);
}

void draw_attention(const Translator& translator, const std::string& word) {
  constexpr std::array shades{"··", "░░", "▒▒", "▓▓", "██"};
  const seq2seq::Alignment alignment = translator.translate({word}, {.search = {.attention = true}})[0].alignment;
  fmt::print("\nWhere it looked for each sound of '{}':\n\n      ", word);
  for (char letter : word) fmt::print("{} ", letter);
  for (int64_t row = 0; row < std::ssize(alignment.target); ++row) {
    fmt::print("\n  {:4}", alignment.target[row]);
    for (double weight : slice(select(alignment.weights, 0, row), 0, 0, -1).to_vector<double>()) {
      const auto sixths = static_cast<size_t>(weight * 6);
      fmt::print("{}", shades.at(std::min(sixths, shades.size() - 1)));
    }
  }
  fmt::print("\n");
}

void show_pronunciation(const Dictionary& dictionary) {
  constexpr int64_t steps = 5000;
  constexpr size_t words_shown = 10;
  fmt::print(stderr, "Learning from {} pronunciations\n", dictionary.train.size());
  const Translator translator = train(dictionary.train, steps, nn::Score::general);
  fmt::print("\nWords that it never saw:\n\n");
  for (size_t i = 0; i < std::min(words_shown, dictionary.test.size()); ++i) {
    const auto& [word, sounds] = dictionary.test[i];
    const std::string output = translator.translate({word})[0].text;
    fmt::print("  {:16}{:32}{}\n", word, output, output == sounds ? "right" : "dictionary: " + sounds);
  }
  const std::vector<text::Segment> segments = pronounce(translator, dictionary.test);
  fmt::print("\nWord error rate {:.1f}% and phoneme error rate {:.1f}%, on {} such words\n", text::wer(segments),
             text::per(segments), segments.size());
  const auto distance_from_ten = [](const text::Pair& pair) { return std::abs(std::ssize(pair.source) - 10); };
  draw_attention(translator, std::ranges::min(dictionary.test, {}, distance_from_ten).source);
}

/// Runs of one to four random words, for inputs of many lengths.
Pairs phrases(const Pairs& words, size_t count, Generator& generator) {
  Pairs result(count);
  for (text::Pair& phrase : result) {
    phrase = words[generator() % words.size()];
    for (uint64_t more = generator() % 4; more > 0; --more) {
      const text::Pair& next = words[generator() % words.size()];
      phrase.source.append(" ").append(next.source);
      phrase.target.append(" ").append(next.target);
    }
  }
  return result;
}

void show_why_attention(const Dictionary& dictionary, Generator& generator) {
  constexpr int64_t steps = 1800;
  constexpr int64_t batch_size = 64;  // the trainer's default
  constexpr int64_t band = 8;         // letters in each row of the table
  const Pairs pairs = phrases(dictionary.train, batch_size * steps, generator);
  fmt::print(stderr, "Learning to pronounce runs of words, with attention\n");
  const Translator with = train(pairs, steps, nn::Score::general);
  fmt::print(stderr, "The same without attention\n");
  const Translator without = train(pairs, steps, std::nullopt);

  std::array<Pairs, 5> bands;
  for (const text::Pair& phrase : phrases(dictionary.test, 2000, generator)) {
    const size_t i = (phrase.source.size() - 1) / band;
    if (i < bands.size()) bands.at(i).push_back(phrase);
  }
  fmt::print("\nPhoneme accuracy on words that neither model saw:\n\n  {:10}{:30}{}\n", "letters", "with attention",
             "without");
  for (size_t i = 0; i < bands.size(); ++i) {
    if (bands.at(i).empty()) continue;
    fmt::print("  {:10}", fmt::format("{}-{}", i * band + 1, (i + 1) * band));
    for (const Translator* translator : {&with, &without}) {
      const double accuracy = std::max(0.0, 100 - text::per(pronounce(*translator, bands.at(i))));
      fmt::print("{:4.1f}% {:24}", accuracy, fmt::format("{:█<{}}", "", static_cast<int>(accuracy / 5)));
    }
    fmt::print("\n");
  }
  fmt::print("\nWithout attention, the whole input has to fit in one vector. With it, the decoder looks back.\n");
}

}  // namespace

int main(int argc, char** argv) try {
  const bool compare = argc == 3 && std::string_view(argv[2]) == "attention";
  if (argc != 2 && !compare) throw Error("usage: reel-demo DICTIONARY [attention]");
  const PrecisionGuard guard(fastest_precision());
  Generator generator(1);
  const Dictionary dictionary = read_dictionary(argv[1], generator);
  if (compare) {
    show_why_attention(dictionary, generator);
  } else {
    show_pronunciation(dictionary);
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
