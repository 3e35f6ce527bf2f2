#include "reader/gpu/task_writer.h"

#include <algorithm>
#include <cstring>

#include "common/codec/seek_points/huffman.h"
#include "common/codec/seek_points/planes.h"
#include "common/codec/seek_points/seek_points.h"
#include "common/image/resize_weights.h"
#include "reader/gpu/view_geometry.h"

namespace shardpack {
namespace {

// With every byte stuffed.
constexpr size_t kMaxStuffedSegmentBytes = 2 * (kMaxSegmentBlocks * kBlockSize * kMaxSymbolBits / 8 + 1);

class TaskWriter {
 public:
  TaskWriter(const BaselineJpeg& jpeg, const ReserveUpload& reserve) : jpeg_(jpeg), reserve_(reserve) {}

  bool Write(const ImageJob& job, JpegTask& task, std::span<ResizeTask> views) {
    // The kernels know 4:4:4, 4:2:2 and 4:2:0, and no restart marker within a segment.
    const BaselineJpeg::Component& luma = jpeg_.components[0];
    if (luma.across > 2 || luma.down > luma.across ||
        jpeg_.mcu_blocks() != luma.across * luma.down + jpeg_.component_count - 1)
      return false;
    if (!seek_.Unpack(job.seek_points, jpeg_) || !seek_.InnerRestarts(jpeg_).empty()) return false;
    Box box;
    for (size_t i = 0; i < views.size(); ++i) {
      const std::optional<Box> part = WriteView(job.views[i], views[i]);
      if (!part) return false;
      box = i == 0 ? *part : Enclose(box, *part);
    }
    for (ResizeTask& view : views) {
      view.x -= box.x;
      view.y -= box.y;
      view.box_width = box.width;
    }

    const Box mcus = Planes::McusUnder(jpeg_, box);
    const int left = mcus.x * jpeg_.mcu_width(), top = mcus.y * jpeg_.mcu_height();
    task = {.components = jpeg_.component_count,
            .across = jpeg_.components[0].across,
            .down = jpeg_.components[0].down,
            .mcus_across = mcus.width,
            .mcus_down = mcus.height,
            .x = box.x - left,
            .y = box.y - top,
            .width = box.width,
            .height = box.height,
            .last_x = jpeg_.width - 1 - left,
            .last_y = jpeg_.height - 1 - top};
    return WriteTables(task) && WriteSegments(mcus, task);
  }

 private:
  template <typename T>
  T* Reserve(size_t count, const T*& on_device) {
    const UploadSpace space = reserve_(count * sizeof(T));
    on_device = static_cast<const T*>(space.device);
    return static_cast<T*>(space.host);
  }

  // Returns the part of the image that the view needs.
  std::optional<Box> WriteView(const ViewJob& job, ResizeTask& task) {
    const std::optional<ViewGeometry> view = ViewGeometry::Of({jpeg_.width, jpeg_.height}, job.operations);
    if (!view) return std::nullopt;
    const std::optional<PixelRun> x = WriteAxis(view->across, view->filter, task.across),
                                  y = WriteAxis(view->down, view->filter, task.down);
    if (!x || !y) return std::nullopt;
    task.x = x->begin;
    task.y = y->begin;
    task.rows = y->count;
    return Box{x->begin, y->begin, x->count, y->count};
  }

  // Returns the pixels that have any weight. Flips only reorder the table, which changes no sum of integers.
  std::optional<PixelRun> WriteAxis(const AxisGeometry& axis, Filter filter, AxisTable& written) {
    const int outputs = written.outputs = axis.window.count;
    weights_.Compute(axis.source.count, axis.size, axis.window.begin, outputs, filter);
    PixelRun needed = axis.source;
    needed.Crop(weights_.source_begin(), weights_.source_count());
    int32_t* const table =
        Reserve(static_cast<size_t>(AxisTable::kWeightsRow + weights_.max_taps()) * outputs, written.table);
    if (table == nullptr) return std::nullopt;
    for (int output = 0; output < outputs; ++output) {
      int32_t* const column = table + (axis.window.reversed ? outputs - 1 - output : output);
      const int first = weights_.first()[output], taps = weights_.taps(output);
      const int32_t* weights = weights_.weights(output);
      column[AxisTable::kFirstRow * outputs] = needed.reversed ? needed.count - first - taps : first;
      column[AxisTable::kTapsRow * outputs] = taps;
      for (int tap = 0; tap < taps; ++tap)
        column[(AxisTable::kWeightsRow + tap) * outputs] = weights[needed.reversed ? taps - 1 - tap : tap];
    }
    return needed;
  }

  bool WriteTables(JpegTask& task) {
    ComponentTables* const tables = Reserve(jpeg_.component_count, task.tables);
    if (tables == nullptr) return false;
    HuffmanCode code;
    for (int i = 0; i < jpeg_.component_count; ++i) {
      const BaselineJpeg::Component& component = jpeg_.components[i];
      for (const bool is_dc : {true, false}) {
        if (!code.Assign(is_dc ? component.dc_code : component.ac_code, is_dc)) return false;
        tables[i].codes[!is_dc] = code.canonical();
      }
      for (int k = 0; k < kBlockSize; ++k) tables[i].coefficients[k] = {component.quantizer[k], kZigzag[k]};
    }
    return true;
  }

  // The bytes from a point to the end of `count` segments, which is the byte that the next point lies in.
  std::string_view BytesOf(size_t point, int count) const {
    const size_t begin = seek_.points[point].bit / 8, next = point + count;
    const size_t end = next < seek_.points.size() ? seek_.points[next].bit / 8 + 1
                                                  : seek_.points.back().bit / 8 + kMaxStuffedSegmentBytes;
    return jpeg_.scan.substr(begin, end - begin);
  }

  bool WriteSegments(const Box& mcus, JpegTask& task) {
    const int first = mcus.x / seek_.interval, count = CeilDiv(mcus.x + mcus.width, seek_.interval) - first;
    const auto first_point = [&, per_row = seek_.PerRow(jpeg_)](int row) {
      return static_cast<size_t>(mcus.y + row) * per_row + first;
    };
    size_t bytes = 0;
    for (int row = 0; row < mcus.height; ++row) bytes += BytesOf(first_point(row), count).size();
    if (bytes > UINT32_MAX / 8) return false;
    task.segment_count = count * mcus.height;
    task.stream_words = CeilDiv<size_t>(bytes, 4);
    SegmentStart* segment = Reserve(task.segment_count, task.segments);
    uint32_t* const stream = Reserve(task.stream_words, task.stream);
    if (segment == nullptr || stream == nullptr) return false;

    stream[task.stream_words - 1] = 0;
    size_t written = 0;
    for (int row = 0; row < mcus.height; ++row) {
      const SeekPoint* const points = &seek_.points[first_point(row)];
      for (int i = 0; i < count; ++i) {
        const int column = (first + i) * seek_.interval - mcus.x;
        const auto [y, cb, cr] = points[i].predictors;
        *segment++ = {static_cast<uint32_t>(8 * written + points[i].bit - points[0].bit / 8 * 8),
                      static_cast<int16_t>(column),
                      static_cast<int16_t>(row),
                      static_cast<uint16_t>(std::min(seek_.interval, mcus.width - column)),
                      {y, cb, cr}};
      }
      written += BytesOf(first_point(row), count).copy(reinterpret_cast<char*>(stream) + written, bytes);
    }
    return true;
  }

  const BaselineJpeg& jpeg_;
  const ReserveUpload& reserve_;
  SeekPoints seek_;
  AxisWeights weights_;
};

template <typename Task, typename Size>
Grid GridOver(std::span<const Task> tasks, const Size& size, int items_per_block) {
  size_t most = 0;
  for (const Task& task : tasks) most = std::max<size_t>(most, std::invoke(size, task));
  return GridFor(tasks.size(), most, items_per_block);
}

}  // namespace

bool WriteTasks(const ImageJob& job, const ReserveUpload& reserve, JpegTask& jpeg,
                std::span<ResizeTask> views) {
  if (job.seek_points.empty() || job.header.orientation != 1 || job.mix || job.mask_bytes > 0) return false;
  const std::optional<BaselineJpeg> parsed = BaselineJpeg::Parse(job.encoded);
  return parsed && ImageSize{parsed->width, parsed->height} == job.header.stored &&
         TaskWriter(*parsed, reserve).Write(job, jpeg, views);
}

void AssignScratch(JpegTask& jpeg, std::span<ResizeTask> views,
                   const std::function<void*(size_t bytes)>& take) {
  for (int i = 0; i < jpeg.components; ++i)
    jpeg.planes[i] =
        static_cast<uint8_t*>(take(static_cast<size_t>(jpeg.PlaneWidth(i)) * jpeg.PlaneHeight(i)));
  jpeg.pixels = static_cast<Pixel*>(take(sizeof(Pixel) * jpeg.width * jpeg.height));
  for (ResizeTask& view : views) {
    view.box = jpeg.pixels;
    view.narrowed = static_cast<Pixel*>(take(sizeof(Pixel) * view.across.outputs * view.rows));
  }
}

std::array<AnyKernel, 4> KernelsFor(std::span<const JpegTask> jpegs, const JpegTask* jpegs_on_device,
                                    std::span<const ResizeTask> views, const ResizeTask* views_on_device) {
  const auto output_rows = [](const ResizeTask& view) { return view.down.outputs; };
  return {PlanesKernel{GridOver(jpegs, &JpegTask::segment_count, PlanesKernel::kThreads), jpegs_on_device},
          ColourKernel{{{}, GridOver(jpegs, &JpegTask::height, RowKernel::kRows)}, jpegs_on_device},
          AcrossKernel{{{}, GridOver(views, &ResizeTask::rows, RowKernel::kRows)}, views_on_device},
          DownKernel{{{}, GridOver(views, output_rows, RowKernel::kRows)}, views_on_device}};
}

}  // namespace shardpack
