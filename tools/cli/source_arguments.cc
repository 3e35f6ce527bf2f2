#include "tools/cli/source_arguments.h"

namespace shardpack::cli {
namespace {

auto YesOrNo(std::optional<bool>& out) { return Choice<bool>(out, {{"yes", true}, {"no", false}}); }

auto Trees(InputOptions& options) {
  return [&options](const std::string& text) {
    const size_t comma = text.find(',');
    if (comma == 0 || comma == std::string::npos || comma + 1 == text.size())
      return InvalidArgument("'%s' is not two folders, like images,masks", Printable(text));
    options.image_tree = text.substr(0, comma);
    options.mask_tree = text.substr(comma + 1);
    return absl::OkStatus();
  };
}

void DeclareLayout(Command& command, InputOptions& options) {
  command.Add({"--layout", "KIND",
               "classes, flat (no labels), clips or webdataset (default: as the files suggest)",
               Choice<Layout>(options.layout, {{"auto", Layout::kAuto},
                                               {"classes", Layout::kClasses},
                                               {"flat", Layout::kFlat},
                                               {"clips", Layout::kClips},
                                               {"webdataset", Layout::kWebDataset}})});
  command.Add(
      {"--pairs", "yes|no", "Whether x.png or x_mask.png is the mask of x.jpg", YesOrNo(options.pairs)});
  command.Add({"--trees", "IMAGES,MASKS", "The names of parallel folders of images and of their masks",
               Trees(options)});
  command.Add({"--sidecars", "yes|no", "Whether files such as x.txt are packed with x.jpg",
               YesOrNo(options.sidecars)});
}

void DeclareLabels(Command& command, LabelOptions& options) {
  command.Add({"--labels", "[SPLIT=]FILE",
               "Labels by path: CSV, TSV, 'path label' lines or JSON Lines. May be repeated",
               Texts(options.files), true});
  command.Add({"--path-column", "NAME|N", "The label file's column of paths", Text(options.path_column)});
  command.Add({"--label-column", "NAME|N", "The label file's column of labels", Text(options.label_column)});
  command.Add({"--unlabelled", "skip|keep|fail", "What becomes of files without a row (default skip)",
               Choice<Unlabelled>(
                   options.unlabelled,
                   {{"skip", Unlabelled::kSkip}, {"keep", Unlabelled::kKeep}, {"fail", Unlabelled::kFail}})});
  command.Add({"--classes", "FILE|DATASET", "Take the classes and their order from a list or a dataset",
               Text(options.classes)});
}

void DeclareShrinking(Command& command, ShrinkOptions& options) {
  command.Add({"--short-side", "PX", "Shrink larger images, and their masks, to this short side",
               Count(options.short_side, 1)});
  command.Add({"--quality", "1-100",
               absl::StrFormat("Of shrunk JPEGs (default %d)", ShrinkOptions::kDefaultQuality),
               Integer(options.quality, 1, 100)});
  command.Add({"--shrink-eval", "", "Shrink val and test too", Switch(options.evaluation_too)});
}

}  // namespace

void DeclareSourceOptions(Command& command, InputOptions& options) {
  command.footer =
      "SRC is a folder of class folders, of train/ and val/, of images alone or of images and masks; a tar\n"
      "or zip of such a folder; WebDataset tars, like 'shard-{000..127}.tar'; or a folder with ImageNet's\n"
      "downloads. It is never changed.\n\n" +
      command.footer;
  DeclareLayout(command, options);
  DeclareLabels(command, options.labels);
  DeclareShrinking(command, options.shrink);
  command.Add({"--check", "full|header", "Check each image to its end, or only its header (default full)",
               Choice<Check>(options.check, {{"full", Check::kFull}, {"header", Check::kHeader}})});
}

}  // namespace shardpack::cli
