#pragma once

#include <reel/optim/ranks.h>

#include <memory>

// Link reel::mpi for this header.
namespace reel::optim {

class Link;

/// While it lives, this thread is one of the ranks that mpirun or srun started, and `fit`, `RunFolder` and
/// `DataParallel` work with the others. In a program that was started alone, it does nothing.
///
/// It initialises and finalises MPI. If the program has initialised MPI itself, that must be with MPI_THREAD_SERIALIZED
/// or higher, and the program finalises it too. It sets `num_threads` to this rank's share of its host's CPUs.
///
/// After an exception, the program must end. The launcher then ends the other ranks. If a rank leaves early in any
/// other way, a rank that waits for it throws.
class MPIGuard {
 public:
  [[nodiscard]] MPIGuard();
  MPIGuard(const MPIGuard&) = delete;
  MPIGuard& operator=(const MPIGuard&) = delete;
  ~MPIGuard();

 private:
  std::unique_ptr<Link> link_;
};

}  // namespace reel::optim
