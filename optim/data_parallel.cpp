#include <reel/core/creation.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/sweep.h>
#include <reel/core/internal/view.h>
#include <reel/core/profiler.h>
#include <reel/optim/data_parallel.h>
#include <reel/optim/internal/link.h>
#include <reel/optim/ranks.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <sstream>

namespace reel::optim {
namespace {

using Positions = std::vector<size_t>;  // among the parameters
using Promises = std::vector<std::promise<Tensor>>;

constexpr int64_t bucket_bytes = 1 << 20;

/// A large gradient is a bucket by itself, and is sent without a copy. Small ones are joined until they fill a bucket.
std::vector<Positions> buckets_of(const std::vector<Tensor>& params, const Positions& order) {
  std::vector<Positions> buckets;
  Positions small;
  int64_t joined = 0;
  for (size_t i : order) {
    const int64_t bytes = params[i].numel() * element_size(params[i].dtype());
    if (bytes >= bucket_bytes) {
      buckets.push_back({i});
      continue;
    }
    small.push_back(i);
    joined += bytes;
    if (joined >= bucket_bytes) {
      buckets.push_back(std::exchange(small, {}));
      joined = 0;
    }
  }
  if (!small.empty()) buckets.push_back(small);
  return buckets;
}

void sum_bucket(Link& link, const std::vector<Tensor>& gradients) {
  if (gradients.size() == 1) return sum_in_place(link, gradients[0]);
  std::vector<int64_t> starts{0};
  for (const Tensor& x : gradients) starts.push_back(starts.back() + x.numel());
  const Tensor joined = empty({starts.back()}, gradients[0].type());
  const auto place = [&](size_t i) {
    return view::strided(joined, gradients[i].shape(), contiguous_strides(gradients[i].shape()), starts[i]);
  };
  for (size_t i = 0; i < gradients.size(); ++i) kernels::copy(gradients[i], place(i));
  sum_in_place(link, joined);
  for (size_t i = 0; i < gradients.size(); ++i) kernels::copy(place(i), gradients[i]);
}

/// Sums gradients over the ranks on a thread of its own: bucket after bucket, each once it is whole.
class Summation {
 public:
  Summation(const std::vector<Tensor>& params, const Positions& order)
      : is_given_(params.size()), given_(params.size()) {
    std::vector<std::future<Tensor>> awaited(params.size());
    std::ranges::transform(given_, awaited.begin(), &std::promise<Tensor>::get_future);
    const auto work = [&link = *Link::current(), buckets = buckets_of(params, order)](decltype(awaited) gradients) {
      std::vector<Tensor> sums(gradients.size());
      for (const Positions& bucket : buckets) {
        std::vector<Tensor> together;
        for (size_t i : bucket) {
          sums[i] = gradients[i].get();
          together.push_back(sums[i]);
        }
        sum_bucket(link, together);
      }
      return sums;
    };
    sums_ = std::async(std::launch::async, work, std::move(awaited));
  }

  bool is_given(size_t i) const { return is_given_[i]; }

  /// `gradient` is contiguous, and will be overwritten.
  void give(size_t i, Tensor gradient) {
    is_given_[i] = true;
    given_[i].set_value(std::move(gradient));
  }

  std::vector<Tensor> sums() { return sums_.get(); }

 private:
  std::vector<bool> is_given_;
  std::future<std::vector<Tensor>> sums_;
  Promises given_;  // last, so that after an error it ends the thread's wait before the thread is joined
};

/// The parameters that a gradient reached on any rank: the first rank's in their order, and then the others'.
Positions reached_anywhere(const Positions& reached, size_t count) {
  std::string own;
  for (size_t i : reached) own += fmt::format("{} ", i);
  Positions all;
  std::vector<bool> is_listed(count);
  for (const std::string& list : all_gather(own)) {
    std::istringstream numbers(list);
    for (size_t i = 0; numbers >> i;) {
      if (!is_listed[i]) all.push_back(i);
      is_listed[i] = true;
    }
  }
  return all;
}

/// `first`, and then the other parameters from the last made to the first, as backward is likely to meet them.
Positions expected_order(Positions first, size_t count) {
  std::vector<bool> is_listed(count);
  std::erase_if(first, [&](size_t i) { return i >= count; });
  for (size_t i : first) is_listed[i] = true;
  for (size_t i = count; i-- > 0;) {
    if (!is_listed[i]) first.push_back(i);
  }
  return first;
}

/// The parameters that are not frozen, which must be the same on every rank.
std::vector<Tensor> trained_in(const Scope& params) {
  std::vector<Tensor> trained;
  uint64_t hash = 0;
  for (const Parameter& p : params.parameters()) {
    if (!p.value.is_tracked()) continue;
    trained.push_back(p.value);
    hash = hash_bytes(hash, p.name);
  }
  check_agreement({{"the parameters that are not frozen", fmt::format("{} with checksum {:x}", trained.size(), hash)}});
  return trained;
}

double checked_weight(const Tensor& loss, double weight) {
  if (!(weight >= 0 && std::isfinite(weight))) throw Error("a loss has the weight {}", weight);
  return loss.defined() ? weight : 0;
}

Gradients scaled_backward(Tape& tape, const Tensor& loss, double factor) {
  if (!loss.defined()) return {};
  if (loss.numel() != 1) throw Error("a loss must have one element, not the shape {}", loss.shape());
  return tape.backward(loss, full_like(loss, factor));
}

}  // namespace

DataParallel::DataParallel(const Scope& params) : params_(params) { broadcast(params); }

void DataParallel::accumulate(Tape& tape, const Tensor& loss, double weight) {
  weight_ += checked_weight(loss, weight);
  accumulated_ += scaled_backward(tape, loss, weight);
}

Gradients DataParallel::backward(Tape& tape, const Tensor& loss, double weight) {
  // Each loss is scaled by its share of the weight on all the ranks.
  const double accumulated_weight = std::exchange(weight_, 0);
  const double total = all_sum({{"weight", accumulated_weight + checked_weight(loss, weight)}}).at("weight");
  const double share = total > 0 ? weight / total : 0;
  Gradients earlier = std::exchange(accumulated_, {});
  if (total > 0) earlier *= 1 / total;
  if (num_ranks() == 1) {
    Gradients gradients = scaled_backward(tape, loss, share);
    gradients += earlier;
    return gradients;
  }

  // Hand each gradient to the summing thread as soon as backward has finished it.
  const std::vector<Tensor> params = trained_in(params_);
  const auto summation = std::make_shared<Summation>(params, expected_order(order_, params.size()));
  Positions reached;
  const auto give = [&](size_t i, const Tensor& gradient) {
    if (gradient.defined() && earlier.contains(params[i])) kernels::add(gradient, earlier[params[i]], gradient);
    if (gradient.defined() || earlier.contains(params[i])) reached.push_back(i);
    summation->give(i, gradient.defined() ? gradient : earlier[params[i]]);
  };
  for (size_t i = 0; i < params.size(); ++i) {
    detail::register_taker(params[i], [&give, i, live = std::weak_ptr(summation)](Tensor& gradient) {
      if (!live.expired()) give(i, std::exchange(gradient, {}));  // the tape may outlast this call
    });
  }
  Gradients gradients = scaled_backward(tape, loss, share);
  // Every rank must give every parameter, even one that backward did not reach here.
  for (size_t i = 0; i < params.size(); ++i) {
    if (!summation->is_given(i)) give(i, gradients.contains(params[i]) ? gradients[params[i]] : Tensor());
  }

  const Profiled profiled("wait for the ranks");
  const std::vector<Tensor> sums = summation->sums();
  order_ = reached_anywhere(reached, params.size());
  for (size_t i : order_) detail::Access::set_gradient(gradients, params[i], sums[i]);
  return gradients;
}

}  // namespace reel::optim
