// Data-parallel training on CPUs: each rank reads its own batches, and MPI sums their gradients.
#include <shardread/mpi.h>
#include <shardread/reader.h>

#include <vector>

#include "common/checkpoint.h"
#include "common/linear.h"
#include "common/mpi_main.h"

namespace {

struct Model {
  example::Linear linear;
  std::vector<float> weights = std::vector<float>(linear.size());

  const float* Image(const shardread::Batch& batch, int row) const {
    return static_cast<const float*>(batch.images()) + int64_t{row} * linear.features;
  }

  std::vector<float> Scores(const float* image) const {
    std::vector<float> scores(linear.classes);
    for (int c = 0; c < linear.classes; ++c) scores[c] = linear.Score(weights.data(), image, c);
    return scores;
  }

  void Step(const shardread::Batch& batch, float rate) {
    // An epoch's last batches are smaller, so the number of images is summed along with the gradient.
    std::vector<float> gradient(weights.size() + 1);
    gradient.back() = batch.size();
    for (int row = 0; row < batch.size(); ++row) {
      const float* image = Image(batch, row);
      std::vector<float> errors = Scores(image);
      linear.ToErrors(errors.data(), batch.labels()[row]);
      for (int c = 0; c < linear.classes; ++c) {
        float* own = &gradient[linear.start(c)];
        for (int i = 0; i < linear.features; ++i) own[i] += errors[c] * image[i];
        own[linear.features] += errors[c];
      }
    }
    // Every rank takes the same number of steps, so none is left waiting here.
    MPI_Allreduce(MPI_IN_PLACE, gradient.data(), gradient.size(), MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    const float scale = rate / gradient.back();
    for (size_t i = 0; i < weights.size(); ++i) weights[i] -= scale * gradient[i];
  }
};

void Evaluate(const Model& model, shardread::Reader& reader) {
  long long counts[2] = {};  // Correct, and all.
  for (const shardread::Batch& batch : reader.Epoch(0)) {
    for (int row = 0; row < batch.size(); ++row) {
      counts[0] += model.linear.Best(model.Scores(model.Image(batch, row)).data()) == batch.labels()[row];
    }
    counts[1] += batch.size();
  }
  MPI_Allreduce(MPI_IN_PLACE, counts, 2, MPI_LONG_LONG, MPI_SUM, MPI_COMM_WORLD);
  if (reader.rank() == 0) example::ReportAccuracy(counts[0], counts[1]);
}

void Train(const example::Job& job) {
  shardread::Options options;
  options.group = shardread::MpiGroup(MPI_COMM_WORLD);
  shardread::Reader reader = job.TrainReader(options);
  shardread::Reader test = job.TestReader(options, reader);

  Model model{{static_cast<int>(reader.classes().size()), job.features()}};
  example::LoadCheckpoint(job.checkpoint, reader, model.weights.data(), model.weights.size());
  example::Trace trace(job, reader.rank());
  for (int64_t epoch = reader.epoch(); epoch < job.epochs; ++epoch) {
    shardread::Batches batches = reader.Epoch(epoch);
    for (const shardread::Batch& batch : batches) {
      trace.Add(batch);
      model.Step(batch, job.LearningRate(batch, batches));
      if (reader.rank() == 0 && job.SavesAfter(batch, batches)) {
        example::SaveCheckpoint(job.checkpoint, reader, model.weights.data(), model.weights.size());
      }
    }
    example::ReportStraggler(reader);
  }
  Evaluate(model, test);
}

}  // namespace

int main(int count, char** arguments) { return example::MpiMain(count, arguments, Train); }
