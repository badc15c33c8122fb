// The worker program for the CPU.
#include "pipeline/cpu/cpu_device.hpp"
#include "pipeline/cpu/host_kernel.hpp"
#include "pipeline/stages/routines.hpp"
#include "pipeline/worker/worker.hpp"

int main(int count, char** arguments) {
  using namespace spectrad;
  const WorkerProgram program{
      DeviceKind::cpu, std::bind_front(open_cpu_device, std::cref(cpu_routines())), compile_for_cpu,
      [] { return "cpu\t0\t-1\tFFTW\n"; }, measure_fftw_rate};
  return worker_main(program, {arguments, static_cast<std::size_t>(count)});
}
