#include "report/parts/part_key.hpp"

#include <fmt/format.h>

namespace tenspect {

void write_part_key(JsonWriter& json, std::string_view command, const Share& share,
                    const std::function<void()>& write_more) {
  json.key("part").begin_object();
  json.key("index").integer(share.part().index).key("count").integer(share.part().count);
  json.key("command").string(command).key("run").string(share.fingerprint());
  json.key("withholds_pass").boolean(share.withholds_pass).key("places").begin_array();
  for (const RunPlace& place : share.places) {
    // As text, since a float64 would tie integers above 2^53.
    json.begin_array().integer(place.rank).string(fmt::format("{}", place.score)).end_array();
  }
  json.end_array().key("error_ranks").integers(share.error_ranks());
  if (write_more) {
    write_more();
  }
  json.end_object();
}

}  // namespace tenspect
