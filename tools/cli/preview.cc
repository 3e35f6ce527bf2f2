#include "packer/output/output_files.h"
#include "shardread/reader.h"
#include "tools/cli/batch_sheet.h"
#include "tools/cli/gallery.h"
#include "tools/cli/reader_arguments.h"

namespace shardpack::cli {
namespace {

struct PreviewArguments {
  ReaderArguments reader;
  std::string output;
  int epoch = 0;
  bool whole = false, plain = false;
  GalleryOptions gallery;
};

absl::Status PreviewWhole(const PreviewArguments& arguments) {
  constexpr int kLargestSide = 1024;
  const ReaderArguments& reader = arguments.reader;
  GalleryOptions options = arguments.gallery;
  options.images = reader.options.batch_size;
  options.side = reader.image_size.value_or(224);
  options.apply_exif = reader.apply_exif;
  if (options.side > kLargestSide)
    return InvalidArgument("a sheet's images have at most %d pixels a side; lower --size", kLargestSide);
  if (options.descending && options.sort.empty())
    return InvalidArgument("--descending needs a column; add --sort COLUMN");
  if (!reader.mixed.empty()) return InvalidArgument("whole images come from one dataset; leave out --mix");
  ASSIGN_OR_RETURN(const SubsetSpec subset, reader.subset.Read());
  ASSIGN_OR_RETURN(const auto dataset, reader.dataset.OpenStored(reader.dataset.location));
  ASSIGN_OR_RETURN(const std::string png, DrawGallery(*dataset, subset, options));
  return WriteSyncedFile(arguments.output, png);
}

// Without a subset the manifest tells, and the ids of a large dataset need not be listed.
absl::StatusOr<int64_t> CountSelected(const shardread::Source& source, const ReaderArguments& reader) {
  if (reader.subset.is_set()) return shardread::SelectedIds(source).size();
  ASSIGN_OR_RETURN(const auto dataset, reader.dataset.OpenStored(reader.dataset.location));
  return dataset->manifest().present();
}

absl::Status PreviewBatch(const PreviewArguments& arguments, const std::vector<shardread::Source>& sources,
                          const shardread::Options& options) {
  shardread::Reader reader(sources, options);
  const std::optional<shardread::Batch> batch = reader.Epoch(arguments.epoch).Next();
  if (!batch || batch->size() == 0)
    return InvalidArgument("rank %d gets no sample; try rank 0", reader.rank());
  ASSIGN_OR_RETURN(const std::string png, DrawBatch(*batch, options.outputs, reader.classes()));
  for (int row = 0; row < batch->size(); ++row) {
    const int64_t id = batch->ids()[row], label = batch->labels()[row];
    Print("%d\t%d\t%s\t%s\n", id, label, label < 0 ? "-" : Printable(reader.classes()[label]),
          Printable(sources[batch->source_indices()[row]].dataset.SourcePath(id)));
  }
  return WriteSyncedFile(arguments.output, png);
}

absl::Status Preview(const PreviewArguments& arguments) {
  ASSIGN_OR_RETURN(shardread::Options options, arguments.reader.Options());
  if (!AsciiLower(arguments.output).ends_with(".png"))
    return InvalidArgument("name the picture to write with -o FILE.png");
  if (options.recipe.views.empty())
    return InvalidArgument("a preview needs a recipe that decodes, such as train");
  if (options.batch_size > kMaxSheetImages)
    return InvalidArgument("a sheet holds up to %d images; lower --batch-size", kMaxSheetImages);
  if (const GalleryOptions& gallery = arguments.gallery;
      arguments.whole || gallery.descending || !gallery.sort.empty() || !gallery.columns.empty())
    return PreviewWhole(arguments);
  options.dtype = shardread::DType::kUint8;
  options.layout = shardread::Layout::kNHWC;
  options.planned_epochs = 1;
  ASSIGN_OR_RETURN(const std::vector<shardread::Source> sources, arguments.reader.OpenSources());
  // A dataset that is smaller than a batch is still worth a look.
  if (!options.last) {
    ASSIGN_OR_RETURN(const int64_t selected, CountSelected(sources[0], arguments.reader));
    if (options.recipe.buckets || selected < int64_t{options.batch_size} * options.world_size.value_or(1))
      options.last = shardread::Last::kExact;
  }
  ASSIGN_OR_RETURN(const auto dataset,
                   arguments.reader.dataset.OpenStored(arguments.reader.dataset.location));
  const int views = options.recipe.views.size();
  options.outputs = OutputsToDraw(dataset->manifest(), views, !arguments.plain);
  try {
    return PreviewBatch(arguments, sources, options);
  } catch (const shardread::Error& error) {
    if (std::ssize(options.outputs) == views) throw;
    LogToStderr(std::string("warning: drawing only the images: ") + error.what());
  }
  options.outputs = OutputsToDraw(dataset->manifest(), views, /*annotated=*/false);
  return PreviewBatch(arguments, sources, options);
}

}  // namespace

Command PreviewCommand() {
  const auto arguments = std::make_shared<PreviewArguments>();
  arguments->reader.recipe = "train";
  arguments->reader.options.batch_size = 36;
  Command command{
      "preview", "Draw an epoch's first batch as the trainer would get it, or whole images in a given order",
      "Prints each image's id, label, class and source path, row by row. The recipe defaults to train.\n\n"
      "Example: shardpack preview out/train -o batch.png\n"
      "Example: shardpack preview out/train -o worst.png --sort loss --descending"};
  arguments->reader.DeclareOrder(command);
  arguments->reader.DeclareReading(command);
  command.Add({"-o,--output", "FILE.png", "The picture to write", Text(arguments->output)});
  command.Add({"--epoch", "E", "The epoch to draw from (default 0)", Count(arguments->epoch)});
  command.Add({"--plain", "", "Leave out boxes, masks and captions", Switch(arguments->plain)});
  command.Add({"--whole", "",
               "Whole images with their ids and paths, in the order of --only-ids or --only-paths",
               Switch(arguments->whole)});
  command.Add({"--sort", "COLUMN", "Whole images, from the lowest value in this column",
               Text(arguments->gallery.sort)});
  command.Add({"--descending", "", "Sort from the highest value", Switch(arguments->gallery.descending)});
  command.Add({"--columns", "A,B,...", "Whole images, with their values in these columns",
               Names(arguments->gallery.columns), true});
  command.run = [arguments] { return Preview(*arguments); };
  return command;
}

}  // namespace shardpack::cli
