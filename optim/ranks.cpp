#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/optim/internal/link.h>
#include <reel/optim/ranks.h>

#include <algorithm>
#include <cstring>

namespace reel::optim {
namespace {

using Texts = std::map<std::string, std::string>;

constexpr int64_t piece_bytes = 4 << 20;  // of a large tensor at a time, so that its terms stay in the cache

thread_local Link* current_link = nullptr;

Link::Buffers bytes_of(const std::vector<Tensor>& tensors) {
  Link::Buffers buffers;
  for (const Tensor& x : tensors) {
    buffers.emplace_back(reel::detail::Access::bytes(x), x.numel() * element_size(x.dtype()));
  }
  return buffers;
}

/// Cuts contiguous `x` into pieces, and calls `visit` with each piece's parts, one for each rank.
template <class Visit>
void by_pieces(const Link& link, const Tensor& x, const Visit& visit) {
  const int64_t most = piece_bytes / element_size(x.dtype());
  for (int64_t first = 0; first < x.numel(); first += most) {
    const auto cut = [&](int r) { return first + std::min(most, x.numel() - first) * r / link.size; };
    std::vector<Tensor> parts(link.size);
    for (int r = 0; r < link.size; ++r) parts[r] = view::strided(x, {cut(r + 1) - cut(r)}, {1}, cut(r));
    visit(parts);
  }
}

/// Each rank gives the others its own part.
void share(Link& link, const std::vector<Tensor>& parts) {
  const Link::Buffers all = bytes_of(parts);
  link.exchange(Link::Buffers(link.size, all[link.rank]), all);
}

template <class T>
std::string raw_bytes(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

template <class T>
T take_value(std::string_view& bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return value;
}

std::vector<Texts> gather_texts(const Texts& own) {
  std::string joined;
  for (const auto& [name, value] : own) {
    joined.append(raw_bytes(name.size()) + name).append(raw_bytes(value.size()) + value);
  }
  std::vector<Texts> all;
  for (const std::string& bytes : all_gather(joined)) {
    std::string_view rest = bytes;
    const auto next = [&] {
      const auto size = take_value<size_t>(rest);
      std::string text(rest.substr(0, size));
      rest = rest.substr(size);
      return text;
    };
    Texts& texts = all.emplace_back();
    while (!rest.empty()) {
      std::string name = next();
      std::string value = next();
      texts.emplace(std::move(name), std::move(value));
    }
  }
  return all;
}

}  // namespace

Link::Link(int rank, int size) : rank(rank), size(size) { current_link = size > 1 ? this : nullptr; }
Link::~Link() { current_link = nullptr; }
Link* Link::current() { return current_link; }

int rank() { return current_link ? current_link->rank : 0; }
int num_ranks() { return current_link ? current_link->size : 1; }

/// Each rank sums one part, and then shares it.
void sum_in_place(Link& link, const Tensor& x) {
  by_pieces(link, x, [&](const std::vector<Tensor>& parts) {
    const Tensor& own = parts[link.rank];
    std::vector<Tensor> terms(link.size);
    for (int r = 0; r < link.size; ++r) terms[r] = r == link.rank ? own : empty(own.shape(), own.type());
    link.exchange(bytes_of(parts), bytes_of(terms));
    for (int r = 1; r < link.size; ++r) {
      if (r == link.rank) std::swap(terms[0], terms[r]);  // which moves the sum to where it belongs
      kernels::add(terms[0], terms[r], terms[0]);
    }
    share(link, parts);
  });
}

Tensor all_sum(const Tensor& x) {
  if (!is_floating(x.dtype())) throw Error("all_sum: it takes f32 or f64, not {}", x.dtype());
  check_agreement({{"the tensor of all_sum", fmt::format("{} {}", x.dtype(), x.shape())}});
  Tensor sum = kernels::clone(x);
  if (current_link) sum_in_place(*current_link, sum);
  return sum;
}

std::vector<std::string> all_gather(std::string_view bytes) {
  std::vector<std::string> all(num_ranks(), raw_bytes(bytes.size()));
  const auto share_all = [&] {
    Link::Buffers buffers;
    for (std::string& each : all) buffers.push_back(std::as_writable_bytes(std::span(each)));
    if (current_link) current_link->exchange(Link::Buffers(all.size(), buffers[rank()]), buffers);
  };
  // First the sizes, then the bytes.
  share_all();
  for (std::string& each : all) {
    std::string_view size = each;
    each.resize(take_value<size_t>(size));
  }
  all[rank()] = bytes;
  share_all();
  return all;
}

void broadcast(const Scope& params) {
  if (!current_link) return;
  Link& link = *current_link;
  Texts shapes;
  for (const Parameter& p : params.state()) shapes[p.name] = fmt::format("{} {}", p.value.dtype(), p.value.shape());
  check_agreement(shapes);
  for (const Parameter& p : params.state()) {
    const Tensor values = kernels::clone(p.value);
    by_pieces(link, values, [&](const std::vector<Tensor>& parts) {
      Link::Buffers none(link.size);
      Link::Buffers from_first = none;
      // The first rank gives each rank one part, and each passes its part on to the others.
      from_first[0] = bytes_of(parts)[link.rank];
      link.exchange(link.rank == 0 ? bytes_of(parts) : none, from_first);
      share(link, parts);
    });
    p.value.assign(values);
  }
}

std::map<std::string, double> all_sum(const std::map<std::string, double>& figures) {
  if (!current_link) return figures;
  Texts own;
  for (const auto& [name, value] : figures) own[name] = raw_bytes(value);
  std::map<std::string, double> sums;
  for (const Texts& each : gather_texts(own)) {
    for (const auto& [name, bytes] : each) {
      std::string_view value = bytes;
      sums[name] += take_value<double>(value);
    }
  }
  return sums;
}

void check_agreement(const Texts& values) {
  if (!current_link) return;
  const Texts first = gather_texts(values)[0];
  for (const Texts* names : {&values, &first}) {
    for (const auto& [name, ignored] : *names) {
      const auto in = [&name = name](const Texts& texts) { return texts.contains(name) ? texts.at(name) : "absent"; };
      if (in(values) == in(first)) continue;
      throw Error("the ranks differ in {}: {} on rank 0, but {} on rank {}", name, in(first), in(values), rank());
    }
  }
}

}  // namespace reel::optim
