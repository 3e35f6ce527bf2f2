#include "common/format/objects.h"

#include <algorithm>

#include "common/format/json_fields.h"

namespace shardpack {

std::string SampleObjects::Serialize() const {
  Json json = {{"width", width},         {"height", height},        {"upright", upright},
               {"boxes", Json::array()}, {"labels", Json::array()}, {"iscrowd", Json::array()}};
  if (image_id) json["image_id"] = *image_id;
  for (const Object& object : objects) {
    json["boxes"].push_back({object.x, object.y, object.width, object.height});
    json["labels"].push_back(object.label);
    json["iscrowd"].push_back(static_cast<int>(object.is_crowd));
  }
  return json.dump();
}

absl::StatusOr<SampleObjects> SampleObjects::Parse(std::string_view text) {
  ASSIGN_OR_RETURN(const Json json, ParseJsonObject(text));
  const auto side = [&](const char* key) {
    return json.contains(key) && json[key].is_number() ? json[key].get<double>() : 0;
  };
  JsonFields fields(json);
  SampleObjects parsed{.width = side("width"), .height = side("height")};
  if (!(parsed.width > 0 && parsed.height > 0))
    return Damaged("it lacks the \"width\" and \"height\" of the image that its boxes were drawn on");
  if (fields.Has("upright")) parsed.upright = fields.Flag("upright");
  if (fields.Has("image_id")) {
    const Json& id = json["image_id"];
    if (!id.is_number_integer() || (id.is_number_unsigned() && id.get<uint64_t>() > INT64_MAX))
      return Damaged("its \"image_id\" is no whole number that fits int64");
    parsed.image_id = id.get<int64_t>();
  }
  const Json &boxes = fields.List("boxes"), &labels = fields.List("labels");
  const Json* const crowds = fields.Has("iscrowd") ? &fields.List("iscrowd") : nullptr;
  RETURN_IF_ERROR(fields.status());
  if (labels.size() != boxes.size() || (crowds != nullptr && crowds->size() != boxes.size()))
    return Damaged("its lists \"boxes\", \"labels\" and \"iscrowd\" differ in length");
  for (size_t i = 0; i < boxes.size(); ++i) {
    const Json& box = boxes[i];
    if (!box.is_array() || box.size() != 4 ||
        !std::all_of(box.begin(), box.end(), std::mem_fn(&Json::is_number)))
      return Damaged("its box %d is not four numbers", i);
    if (!labels[i].is_number_unsigned() || labels[i].get<uint64_t>() > INT32_MAX)
      return Damaged("its label %d is no whole number from 0 to %d", i, INT32_MAX);
    parsed.objects.push_back({box[0].get<double>(), box[1].get<double>(), box[2].get<double>(),
                              box[3].get<double>(), labels[i].get<int32_t>(),
                              crowds != nullptr && ((*crowds)[i] == Json(1) || (*crowds)[i] == Json(true))});
  }
  return parsed;
}

}  // namespace shardpack
