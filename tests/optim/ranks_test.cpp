// Threads stand for the ranks here. tests/examples/mpi_test.cpp has real ones.
#include <reel/optim/internal/link.h>

#include <atomic>
#include <barrier>
#include <thread>

#include "testing.h"

namespace {

struct Meeting {
  explicit Meeting(int ranks) : barrier(ranks), sent(ranks) {}

  std::barrier<> barrier;
  std::vector<const optim::Link::Buffers*> sent;
  std::atomic<int> ranks_that_failed = 0;
  std::atomic<int64_t> bytes = 0;
};

struct ThreadLink : optim::Link {
  ThreadLink(Meeting& meeting, int rank) : Link(rank, static_cast<int>(meeting.sent.size())), meeting(meeting) {}

  void exchange(const Buffers& out, const Buffers& in) override {
    meeting.sent[rank] = &out;
    meeting.barrier.arrive_and_wait();
    if (meeting.ranks_that_failed > 0) throw Error("another rank failed");
    for (int other = 0; other < size; ++other) {
      if (other == rank) continue;
      const std::span<std::byte> message = (*meeting.sent[other])[rank];
      if (message.size() != in[other].size()) std::abort();
      std::ranges::copy(message, in[other].begin());
      meeting.bytes += std::ssize(message);
    }
    meeting.barrier.arrive_and_wait();
  }

  Meeting& meeting;
};

/// What `body` returns on each rank. Of the errors, it throws the first.
template <class Body>
auto on_ranks(Meeting&& meeting, const Body& body) {
  std::vector<decltype(body(meeting))> results(meeting.sent.size());
  std::vector<std::jthread> threads;
  threads.reserve(results.size());
  std::exception_ptr first;
  for (int rank = 0; rank < std::ssize(results); ++rank) {
    threads.emplace_back([&, rank] {
      try {
        const ThreadLink link(meeting, rank);
        results[rank] = body(meeting);
      } catch (const Error&) {
        if (meeting.ranks_that_failed++ == 0) first = std::current_exception();
        meeting.barrier.arrive_and_drop();
      }
    });
  }
  threads.clear();
  if (first) std::rethrow_exception(first);
  return results;
}

/// Has a parameter that no batch uses, one that few do, and a buffer.
struct Fitted {
  ParameterStore params{{.seed = 1, .dtype = DType::f64}};
  nn::Linear layer{params.root() / "layer", 1, 1}, rare{params.root() / "rare", 1, 1},
      unused{params.root() / "unused", 1, 1};
  Tensor seen = params.root().buffer("seen", zeros({}));
  optim::AdamW adam{params, {.lr = 0.1, .max_grad_norm = 1}};
  optim::Task<Ids> task{
      .batches = [](Generator& order) { return optim::batches_by_length(Ids(11, 1), {5}, &order); },
      .loss =
          [this](const Ids& rows) {
            const Tensor x = unsqueeze(cast(tensor(rows), DType::f64), 1);
            Tensor y = checkpoint(layer, x);
            if (std::ranges::count(rows, 7) > 0) y = y + rare(x) * (x == 7);
            update_buffer(seen, seen + sum(x));
            return optim::Loss{mse_loss(y, sin(x)), static_cast<double>(rows.size()), {{"mean", mean(x)}}};
          },
      .split = optim::deal};

  Tensor weights() const {
    std::vector<Tensor> all;
    for (const Parameter& p : params.parameters()) all.push_back(flatten(p.value));
    return cat(all);
  }
};

}  // namespace

TEST_CASE("ranks add in their order and gather in it", "[threads]") {
  const auto results = on_ranks(Meeting(3), [](Meeting&) {
    // In any other order, the 1 would be lost. The tensor goes in two pieces, and neither divides by three.
    const Tensor x = full({(1 << 20) + 2}, std::array{1e20, -1e20, 1.0}[optim::rank()]);
    const Tensor counts = optim::all_sum(transpose(tensor<double>({1, 2, 3, 4}, {2, 2}), 0, 1) * (optim::rank() + 1));
    return std::tuple(max(abs(optim::all_sum(x) - 1)), counts, optim::all_gather(std::string(optim::rank(), 'a')));
  });
  for (const auto& [lost, counts, gathered] : results) {
    CHECK(lost.item<double>() == 0);
    CHECK_THAT(counts, Near({6, 18, 12, 24}, 0));
    CHECK(gathered == Strings{"", "a", "aa"});
  }
  CHECK(optim::all_gather("alone") == Strings{"alone"});
  CHECK_THROWS_WITH(on_ranks(Meeting(2), [](Meeting&) { return optim::all_sum(zeros({optim::rank()})); }),
                    Says("f32 [0] on rank 0", "f32 [1] on rank 1"));
}

TEST_CASE("gradients are weighted over the ranks and sent once while backward runs", "[threads]") {
  constexpr int64_t size = 3 << 18, bytes = 4 * size;
  const auto results = on_ranks(Meeting(3), [&](Meeting& meeting) {
    ParameterStore params;
    const Tensor early = params.root().parameter("early", {}, init::constant(optim::rank() + 1));
    const Tensor late = params.root().parameter("late", {size}, init::constant(1));
    optim::DataParallel parallel(params);
    Tape tape;
    const Tensor first = 10 * early, hidden = first * (optim::rank() + 1);
    constexpr int64_t of_a_sum = 4 * bytes, of_the_broadcast = 8 * bytes / 3;
    bool was_sent = false;
    register_hook(first, [&](Tensor&) {
      for (int i = 0; i < 20'000 && !was_sent; ++i) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        was_sent = meeting.bytes >= of_the_broadcast + of_a_sum;
      }
    });
    const Tensor loss = optim::rank() == 2 ? Tensor() : sum(late * hidden);
    const Gradients gradients = parallel.backward(tape, loss, std::array{1, 3, 100}[optim::rank()]);
    return std::tuple(gradients[late], was_sent || !loss.defined(), meeting.bytes - of_the_broadcast - of_a_sum);
  });
  for (const auto& [gradient, was_sent, other_bytes] : results) {
    CHECK(all(gradient == (1 * 10 + 3 * 20) / 4.0).item<bool>());
    CHECK(was_sent);
    CHECK(other_bytes < 10'000);
  }
}

TEST_CASE("fit ends on any number of ranks as on one", "[threads]") {
  const int64_t accumulate = GENERATE(1, 2);
  const auto train = [&](Meeting&) {
    Fitted fitted;
    fitted.task.validate = [&] { return optim::Figures{{"loss", -fitted.seen.item<double>() - optim::rank()}}; };
    std::vector<double> losses;
    const auto note = [&](const optim::Progress& progress) { losses.push_back(progress.loss + progress.weight); };
    const auto report =
        optim::fit(fitted.params, fitted.adam, fitted.task, {.epochs = 3, .accumulate = accumulate, .on_step = note});
    return std::tuple(fitted.weights(), tensor(losses), fitted.seen.item<double>() + *report.metric);
  };
  const auto [weights, losses, mismatch] = on_ranks(Meeting(1), train)[0];
  for (int ranks : {2, 3, 6}) {
    const auto results = on_ranks(Meeting(ranks), train);
    for (const auto& [own_weights, own_losses, own_mismatch] : results) {
      CHECK_THAT(own_weights, Near(weights, 1e-12));
      CHECK_THAT(own_weights, Near(std::get<0>(results[0]), 0));
      CHECK_THAT(own_losses, Near(losses, 1e-12));
      CHECK(own_mismatch == 0);  // each has the first's buffer and figures
    }
  }
}

TEST_CASE("one rank pauses all and the first alone saves", "[threads]") {
  const Scratch scratch;
  const auto results = on_ranks(Meeting(2), [&](Meeting&) {
    Fitted fitted;
    int saves = 0;
    fitted.task.save = [&] { ++saves; };
    const optim::RunFolder folder(scratch / "run");
    const auto report = optim::fit(
        fitted.params, fitted.adam, fitted.task,
        {.steps = 9, .save_every = 9, .should_pause = [&] { return optim::rank() == 1 && fitted.adam.steps() == 2; }},
        &folder);
    return Ids{report.progress.step, saves, folder.saved_run().ranks};
  });
  CHECK(results == std::vector<Ids>{{2, 1, 2}, {2, 0, 2}});

  CHECK_THROWS_WITH(on_ranks(Meeting(2),
                             [&](Meeting&) {
                               Fitted fitted;
                               const optim::RunFolder folder(scratch / (optim::rank() == 0 ? "run" : "elsewhere"));
                               return optim::fit(fitted.params, fitted.adam, fitted.task, {.steps = 9}, &folder);
                             }),
                    Says("rank 1 does not see", "every host"));
}

TEST_CASE("each rank has dropout masks of its own", "[threads]") {
  const auto masks = on_ranks(Meeting(2), [](Meeting&) {
    Fitted fitted;
    Tensor mask;
    fitted.task.loss = [&](const Ids&) { return mask = dropout(ones({64})), optim::Loss{sum(fitted.layer.weight)}; };
    optim::fit(fitted.params, fitted.adam, fitted.task, {.steps = 1});
    return mask;
  });
  CHECK_FALSE(allclose(masks[0], masks[1]));
}

TEST_CASE("ranks that cannot work together say why", "[threads]") {
  const auto fit_with = [](const std::function<void(Fitted&, optim::FitOptions&)>& change) {
    on_ranks(Meeting(2), [&](Meeting&) {
      Fitted fitted;
      optim::FitOptions options{.steps = 2};
      if (optim::rank() == 1) change(fitted, options);
      return optim::fit(fitted.params, fitted.adam, fitted.task, options);
    });
  };
  CHECK_THROWS_WITH(fit_with([](Fitted&, auto& options) { options.steps = 3; }),
                    Says("steps: 2 on rank 0, but 3 on rank 1"));
  CHECK_THROWS_WITH(fit_with([](Fitted& f, auto&) { f.params.root().buffer("more", ones({2})); }),
                    Says("more: absent on rank 0"));
  CHECK_THROWS_WITH(fit_with([](Fitted& f, auto&) { f.params.freeze("rare"); }), Says("not frozen"));
  CHECK_THROWS_WITH(fit_with([](Fitted& f, auto&) { f.task.split = {}; }), Says("needs a `split`"));
  const auto failing = [](Fitted& f, auto&) {
    f.task.loss = [&f](const Ids&) {
      const Tensor y = square(f.layer.weight);
      register_hook(y, [](Tensor&) { throw Error("within backward"); });
      return optim::Loss{sum(y)};
    };
  };
  CHECK_THROWS_WITH(fit_with(failing), Says("within backward"));
}
