// A physics-informed network (Raissi, Perdikaris and Karniadakis 2019). It solves a damped oscillator,
//
//     u'' + 2 d u' + w^2 u = 0,   u(0) = 1,   u'(0) = 0,
//
// from the equation alone. The loss holds second derivatives of the network, so its gradient needs third derivatives.
#include <reel/reel.h>

#include <cmath>

using namespace reel;

constexpr double damping = 1;    // d
constexpr double frequency = 8;  // w
constexpr double tolerance = 5e-3;

// Each row of f(t) depends on its own row of t alone, so one vector-Jacobian product gives every row's derivative.
Function derivative(const Function& f) {
  return [f](const Tensor& t) { return vjp(f, t, ones_like(t)).product; };
}

int main() {
  ParameterStore params({.seed = 1});
  const Scope scope = params.root();
  const nn::Sequential network{nn::Linear(scope / 0, 1, 32, {.init = init::normal(0, 2)}), tanh,
                               nn::Linear(scope / 2, 32, 32), tanh, nn::Linear(scope / 4, 32, 1)};
  // This form meets the initial conditions whatever the weights.
  const Function u = [&](const Tensor& t) { return 1 + square(tanh(4 * t)) * network(2 * t - 1); };
  const Function velocity = derivative(u);
  const Function acceleration = derivative(velocity);

  constexpr int steps = 4000;
  optim::Adam adam(params, {.lr = 1e-2, .max_grad_norm = 1, .schedule = optim::cosine_decay(steps)});
  Generator generator(1);
  for (int step = 1; step <= steps; ++step) {
    const Tensor t = rand({64, 1}, generator);
    Tape tape;
    // The equation's left side, divided by w^2.
    const Tensor residual = (acceleration(t) + 2 * damping * velocity(t)) / (frequency * frequency) + u(t);
    const Tensor loss = mean(square(residual));
    adam.step(tape.backward(loss));
    if (step % 1000 == 0) fmt::print("step {}  loss {:.1e}\n", step, loss.item<double>());
  }

  const Tensor t = unsqueeze(linspace(0, 1, 1001), 1);
  const double damped = std::sqrt(frequency * frequency - damping * damping);
  const Tensor exact = exp(-damping * t) * (cos(damped * t) + damping / damped * sin(damped * t));
  const auto error = max(abs(u(t) - exact)).item<double>();
  fmt::print("the greatest error against the exact solution is {:.1e}\n", error);
  return error < tolerance ? 0 : 1;
}
