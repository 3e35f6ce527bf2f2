// Training with libtorch in one process, on a GPU if there is one.
// <torch/torch.h> would do for the ATen headers, but takes several times as long to compile.
#include <ATen/Context.h>
#include <ATen/core/grad_mode.h>
#include <ATen/ops/cross_entropy_loss.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/zeros.h>
#include <shardread/reader.h>
#include <shardread/torch.h>

#include "common/checkpoint.h"
#include "common/job.h"

namespace {

// A row of `weights` holds a class's weights, and then its bias.
at::Tensor Scores(const at::Tensor& weights, const at::Tensor& images) {
  return at::linear(images.flatten(1), weights.slice(1, 0, -1), weights.select(1, -1));
}

void Step(at::Tensor& weights, const shardread::Batch& batch, float rate) {
  const shardread::Tensors tensors = shardread::ToTorch(batch);
  at::cross_entropy_loss(Scores(weights, tensors.images), tensors.labels).backward();
  const at::NoGradGuard no_grad;
  weights.sub_(weights.grad(), rate);
  weights.mutable_grad().reset();
}

void Evaluate(const at::Tensor& weights, shardread::Reader& reader) {
  const at::NoGradGuard no_grad;
  at::Tensor correct = at::zeros({}, weights.options().dtype(at::kLong));
  int64_t images = 0;
  for (const shardread::Batch& batch : reader.Epoch(0)) {
    const shardread::Tensors tensors = shardread::ToTorch(batch);
    correct += Scores(weights, tensors.images).argmax(1).eq(tensors.labels).sum();
    images += batch.size();
  }
  example::ReportAccuracy(correct.item<int64_t>(), images);
}

void Train(const example::Job& job) {
  const bool on_gpu = at::hasCUDA();
  shardread::Options options;
  options.device = on_gpu ? shardread::Device::kCuda : shardread::Device::kCpu;
  shardread::Reader reader = job.TrainReader(options);
  shardread::Reader test = job.TestReader(options, reader);
  if (reader.world_size() > 1) throw std::runtime_error("this example sums no gradients; start one process");

  at::Tensor weights = at::zeros({static_cast<int64_t>(reader.classes().size()), job.features() + 1});
  example::LoadCheckpoint(job.checkpoint, reader, weights.data_ptr<float>(), weights.numel());
  if (on_gpu) weights = weights.to(at::Device(at::kCUDA, reader.cuda_device()));
  weights.requires_grad_();
  example::Trace trace(job, reader.rank());
  for (int64_t epoch = reader.epoch(); epoch < job.epochs; ++epoch) {
    shardread::Batches batches = reader.Epoch(epoch);
    for (const shardread::Batch& batch : batches) {
      trace.Add(batch);
      Step(weights, batch, job.LearningRate(batch, batches));
      if (job.SavesAfter(batch, batches)) {
        const at::Tensor saved = weights.detach().cpu();
        example::SaveCheckpoint(job.checkpoint, reader, saved.data_ptr<float>(), saved.numel());
      }
    }
    std::fprintf(stderr, "%s\n", shardread::Diagnose(reader.stats()).summary.c_str());
  }
  Evaluate(weights, test);
}

}  // namespace

int main(int count, char** arguments) try {
  const std::optional<example::Job> job = example::Job::Parse(count, arguments);
  if (!job) return 2;
  Train(*job);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 1;
}
