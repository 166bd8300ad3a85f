#include "records.h"

#include <fstream>
#include <regex>
#include <set>
#include <sstream>

#include "testing.h"

Tensor tabulate(const Shape& shape, const Inputs& inputs, const Oracle& oracle) {
  const std::vector<Values> values(inputs.begin(), inputs.end());
  std::vector<double> result;
  each_index(shape, [&](const Shape& i) { result.push_back(oracle(values, i)); });
  return tensor(result, shape);
}

namespace {

void each_record(const std::function<void(const OpRecord&)>& check) {
  for (const OpRecord& record : all_records()) {
    INFO(record.name);
    check(record);
  }
}

using Change = std::function<Tensor(const Tensor&)>;

Inputs changed(Inputs inputs, const Change& change) {
  for (Tensor& x : inputs) x = change(x);
  return inputs;
}

Tensor narrowed(const Tensor& x) { return is_floating(x.dtype()) ? cast(x, DType::f32) : x; }

bool is_differentiable(const OpRecord& record) { return is_floating(record.op(record.inputs).dtype()); }

/// The output, then the gradient of each float input.
Inputs evaluate(const OpRecord& record, Inputs inputs, bool create_graph = false) {
  Tape tape;
  Inputs watched;
  for (Tensor& x : inputs) {
    if (is_floating(x.dtype())) watched.push_back(x = tape.watch(x));
  }
  const Tensor y = record.op(inputs);
  Inputs results;
  if (is_floating(y.dtype())) results = tape.grad(y, watched, {create_graph, upstream_for(y)});
  results.insert(results.begin(), y);
  return changed(results, Function(detach));
}

void check_alike(const Inputs& actual, const Inputs& expected, double tolerance) {
  REQUIRE(actual.size() == expected.size());
  for (size_t k = 0; k < actual.size(); ++k) {
    INFO((k == 0 ? "the output" : fmt::format("the gradient of float input {}", k - 1)));
    CHECK_THAT(actual[k], Near(expected[k], tolerance));
  }
}

}  // namespace

TEST_CASE("every op has a record") {
  std::set<std::string> recorded;
  each_record([&](const OpRecord& record) { recorded.insert(record.name.substr(0, record.name.find(' '))); });
  const std::regex declaration(R"(^[A-Za-z][^(=/]* (operator[^( ]+|\w+)\()");
  const std::regex distribution(R"(^class (\w+) \{)");
  const std::regex no_ops("gradcheck|check_op|machine|transforms");
  std::set<std::string> declared;
  for (const auto& file : std::filesystem::directory_iterator(REEL_SOURCE "/ops")) {
    if (file.path().extension() != ".h" || std::regex_search(file.path().stem().string(), no_ops)) continue;
    std::ifstream header(file.path());
    std::smatch match;
    for (std::string line; std::getline(header, line);) {
      if (std::regex_search(line, match, declaration)) declared.insert(match[1]);
      if (file.path().stem() == "distributions" && std::regex_search(line, match, distribution)) {
        declared.insert(match[1]);
      }
    }
  }
  declared.erase("chunk_evenly");  // a detail of chunk
  CHECK(recorded == declared);
}

TEST_CASE("every op has a few real shapes to be timed at") {
  std::set<std::string> records;
  std::set<std::string> ops;
  const auto op_of = [](const std::string& name) { return name.substr(0, name.find(' ')); };
  for (const OpRecord& record : all_records()) {
    records.insert(record.name);
    ops.insert(op_of(record.name));
  }

  // A paragraph of the table is some lines of names, and then its cases, indented.
  std::map<std::string, int> cases;
  Strings names;
  std::ifstream table(REEL_SOURCE "/tests/ops/real_shapes.txt");
  for (std::string line; std::getline(table, line);) {
    if (line.empty()) names.clear();
    if (line.empty() || line.starts_with('#')) continue;
    if (line.starts_with(' ')) {
      for (const std::string& name : names) ++cases[op_of(name)];
      continue;
    }
    std::istringstream list(line);
    for (std::string name; std::getline(list >> std::ws, name, ',');) {
      if (name.starts_with('+')) continue;  // the benchmark's own
      CHECK(records.count(name) == 1);
      names.push_back(name);
    }
  }
  std::erase_if(ops, [&](const std::string& op) { return cases[op] >= 2; });
  CHECK(ops == std::set<std::string>());
}

TEST_CASE("every op gives its oracle's values in f64 and f32 on each instruction set") {
  each_record([](const OpRecord& record) {
    const Tensor expected = tabulate(record.shape, record.inputs, record.oracle);
    on_each_instruction_set([&] {
      const Tensor wide_result = record.op(record.inputs), narrow_result = record.op(changed(record.inputs, narrowed));
      CHECK_THAT(wide_result, Near(expected, 1e-13));
      CHECK_THAT(narrow_result, Near(expected, 3e-6));
      CHECK(wide_result.dtype() != DType::f32);
      CHECK(narrow_result.dtype() == narrowed(wide_result).dtype());
    });
  });
}

TEST_CASE("every op passes gradcheck with no kink") {
  each_record([](const OpRecord& record) {
    if (!is_differentiable(record)) return;
    const GradcheckReport report = gradcheck(record.op, record.inputs);
    CHECK_THAT(report, Passes());
    CHECK(report.kinks == 0);
  });
}

TEST_CASE("every op passes check_op with no refusal of a layout or of its third derivative") {
  each_record([](const OpRecord& record) {
    const OpReport report = check_op(record.op, record.inputs);
    CHECK_THAT(report, Passes());
    for (const std::string& refusal : report.refusals) {
      INFO(refusal);
      CHECK(std::regex_search(refusal, std::regex("^(f32 beside f64|an empty batch|input . of shape)")));
    }
  });
}

TEST_CASE("every op's error names the parameter among its operands and the line of the call") {
  int errors = 0;
  // These records hand the op a result, not the input.
  const std::regex works_on_a_copy(
      "^(operator[-+*/"
      "]=|ctc_loss|segment_softmax|cholesky|solve|inv|s?logdet|qr|eigh|svd)|MultivariateNormal|Categorical|Bernoulli");
  each_record([&](const OpRecord& record) {
    if (std::regex_search(record.name, works_on_a_copy)) return;
    for (size_t k = 0; k < record.inputs.size(); ++k) {
      if (!is_floating(record.inputs[k].dtype())) continue;
      for (const Shape& shape : {Shape{}, Shape{7}, Shape{7, 11, 2, 1, 13}}) {
        Inputs inputs = record.inputs;
        inputs[k] = ParameterStore({.dtype = DType::f64}).root().parameter("misfit", shape, init::constant(0.5));
        try {
          record.op(inputs);
        } catch (const Error& error) {
          ++errors;
          CHECK_THAT(error.what(), Says("the parameter misfit"));
          if (REEL_HAS_BACKTRACE) CHECK_THAT(error.what(), Says("tests/ops/"));
        }
      }
    }
  });
  CHECK(errors > 500);
}

TEST_CASE("no op makes an anomaly on the way to finite results") {
  each_record([](const OpRecord& record) {
    const DetectAnomaly detect;
    CHECK_NOTHROW(evaluate(record, record.inputs));
  });
}

TEST_CASE("every op has the same gradients in f64 and f32 on each instruction set") {
  each_record([](const OpRecord& record) {
    const Inputs expected = evaluate(record, record.inputs);
    on_each_instruction_set([&] {
      check_alike(evaluate(record, record.inputs), expected, 1e-12);
      check_alike(evaluate(record, changed(record.inputs, narrowed)), expected, 1e-5);
    });
  });
}

TEST_CASE("every op's fast derivative equals the one made of primitives") {
  each_record([](const OpRecord& record) {
    check_alike(evaluate(record, record.inputs), evaluate(record, record.inputs, true), 1e-12);
  });
}

TEST_CASE("every op's second derivative matches differences of its first") {
  each_record([](const OpRecord& record) {
    if (!is_differentiable(record)) return;
    Inputs direction;
    for (const Tensor& x : record.inputs) {
      if (is_floating(x.dtype())) direction.push_back(noise(x.shape()));
    }
    const auto moved = [&](double step) {
      size_t k = 0;
      return changed(record.inputs,
                     [&](const Tensor& x) { return is_floating(x.dtype()) ? x + step * direction[k++] : x; });
    };
    const double step = 1e-6;
    const Inputs above = evaluate(record, moved(step)), below = evaluate(record, moved(-step));

    Tape tape;
    Inputs watched;
    const Tensor y = record.op(changed(record.inputs, [&](const Tensor& x) {
      return is_floating(x.dtype()) ? watched.emplace_back(tape.watch(x)) : x;
    }));
    const Inputs first = tape.grad(y, watched, {true, upstream_for(y)});
    Tensor slope = zeros({}, DType::f64);
    for (size_t k = 0; k < first.size(); ++k) slope += sum(first[k] * direction[k]);
    const Inputs second = tape.grad(slope, watched);
    for (size_t k = 0; k < second.size(); ++k) CHECK_THAT(second[k], Near((above[k + 1] - below[k + 1]) / (2 * step)));
  });
}

TEST_CASE("every op takes an empty batch and gives its other inputs a gradient of zero") {
  each_record([](const OpRecord& record) {
    const auto is_batch = [](const Tensor& x) { return x.dim() > 0 && x.size(0) == batch; };
    if (std::ranges::none_of(record.inputs, is_batch)) return;
    const Change emptied = [&](const Tensor& x) { return is_batch(x) ? slice(x, 0, 0, 0) : x; };
    for (const Tensor& result : evaluate(record, changed(record.inputs, emptied))) {
      CHECK_THAT(result, Near(zeros_like(result), 0));
    }
  });
}

TEST_CASE("every op refuses to mix f32 with f64") {
  each_record([](const OpRecord& record) {
    const auto is_float = [](const Tensor& x) { return is_floating(x.dtype()); };
    Inputs inputs = record.inputs;
    const auto first = std::ranges::find_if(inputs, is_float);
    if (std::ranges::count_if(inputs, is_float) < 2) return;
    *first = narrowed(*first);
    CHECK_THROWS_WITH(record.op(inputs), Says("f32", "f64"));
  });
}
