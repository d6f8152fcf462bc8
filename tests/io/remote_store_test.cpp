#include <fmt/format.h>

#include "io/remote/remote_store.hpp"

#include <cmath>
#include <span>

#include "io/fake_servers.hpp"
#include "io/remote/aws_settings.hpp"
#include "support/tensors.hpp"
#include "support/test.hpp"
#include "tenspect/distribution.hpp"
#include "tenspect/file.hpp"

namespace tenspect::test {
namespace {

const std::string kWebFile = "https://web.test/file.bin";

/// Too long for the first request.
std::string web_content() {
  std::string content;
  for (int line = 0; line < 30'000; ++line) {
    content += fmt::format("{:9}\n", line);
  }
  return content;
}

std::string remote_text(const std::string& key) {
  const SourcePtr source = remote_store().open(key);
  return source->read_string(0, source->size_bytes());
}

std::string error_of_reading(FakeServers& servers, const std::string& key) {
  return error_of([&] { servers.run([&] { static_cast<void>(remote_text(key)); }); });
}

std::vector<std::string> remote_keys_in(const std::string& folder) {
  std::vector<std::string> keys;
  for (const StoreEntry& entry : remote_store().list(folder)) {
    keys.push_back(entry.key + (entry.kind == EntryKind::Folder ? "/" : ""));
  }
  return keys;
}

}  // namespace

TEST_CASE("a file is whole however the server cuts its answers", "[remote]") {
  FakeServers servers;
  const std::string& content = servers.files[kWebFile] = web_content();
  SECTION("short ranges") {
    servers.intercept = [&](HttpRequest request) {
      request.range->end = std::min(request.range->end, request.range->begin + 50'000);
      return servers.file_reply(request);
    };
  }
  SECTION("ranges under the status of a whole file") {
    servers.intercept = [&](const HttpRequest& request) {
      FakeReply reply = servers.file_reply(request);
      reply.response.status = 200;
      reply.response.headers["content-length"] = std::to_string(reply.body.size());
      return reply;
    };
  }
  SECTION("no range past the end") {
    servers.files[kWebFile] = "short";
    servers.intercept = [&](const HttpRequest& request) {
      return request.range->end > 5 ? FakeReply{{416, {{"content-range", "bytes */5"}}}}
                                    : servers.file_reply(request);
    };
  }
  SECTION("no ranges and no length") {
    servers.intercept = [&](const HttpRequest&) { return FakeReply{{200}, content}; };
  }
  SECTION("ranges only at first") {
    servers.intercept = [&](const HttpRequest& request) {
      return servers.requests.size() == 1 ? servers.file_reply(request) : FakeReply{{200}, content};
    };
  }
  SECTION("cut") {
    servers.intercept = [&](const HttpRequest& request) {
      FakeReply reply = servers.file_reply(request);
      if (servers.requests.size() == 2) {
        reply.body.resize(1000);
        reply.response.ending = HttpResponse::Ending::Cut;
      }
      return reply;
    };
  }
  servers.run([&] { CHECK((remote_text(kWebFile) == content)); });
}

TEST_CASE("an empty file, a missing one and a wrong range", "[remote]") {
  FakeServers servers;
  servers.files[kWebFile] = "";
  servers.run([&] {
    CHECK(remote_text(kWebFile).empty());
    CHECK(remote_store().open_if_present(kWebFile + "2") == nullptr);
    CHECK(remote_store().open_if_present(kWebFile + "2") == nullptr);
  });
  CHECK(servers.requests.size() == 2);
  servers.intercept = [](const HttpRequest&) {
    return FakeReply{{206, {{"content-range", "bytes 1-3/9"}}}, "abc"};
  };
  CHECK(error_of_reading(servers, kWebFile) == Containing{"and sent 'bytes 1-3/9'"});
}

TEST_CASE("a file that changes is an error, by any sign", "[remote]") {
  FakeServers servers;
  servers.files[kWebFile] = web_content();
  const std::string sign = GENERATE("etag", "last-modified", "size", "gone");
  servers.intercept = [&](const HttpRequest& request) {
    FakeReply reply = servers.file_reply(request);
    reply.response.headers[sign] = std::to_string(servers.requests.size());
    if (sign == "size") {
      servers.files[kWebFile] += "more";
    } else if (sign == "gone") {
      servers.files.clear();
    }
    return reply;
  };
  CHECK(error_of_reading(servers, kWebFile) == Containing{"changed while it was being read"});
}

TEST_CASE("wide rows sum to the same bits as in a local file", "[remote]") {
  constexpr std::int64_t kRows = 24;
  constexpr std::int64_t kColumns = 40'000;
  std::vector<double> values(kRows * kColumns);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = std::sin(static_cast<double>(i));
  }
  FakeServers servers;
  const std::string& content = servers.files[kWebFile] = text_of(std::as_bytes(std::span(values)));
  servers.home.write("file.bin", content);
  const auto figures_of = [&](const std::string& path) {
    const TensorFile file = open(path, {.raw = RawFormat{DType::Float64, Shape{kRows, kColumns}}});
    const AxisStatistics columns(file.tensors.begin()->tensor, 1);
    std::vector<double> figures;
    for (std::size_t column = 0; column < kColumns; ++column) {
      figures.push_back(columns[column].finite->mean);
      figures.push_back(columns[column].finite->standard_deviation);
    }
    return figures;
  };
  const std::vector<double> local = figures_of(servers.home.root() + "/file.bin");
  const Transfer transfer = servers.run([&] { CHECK((figures_of(kWebFile) == local)); });
  CHECK(transfer.bytes == std::ssize(content));
}

TEST_CASE("a busy server is asked a bounded number of times", "[remote]") {
  FakeServers servers;
  FakeReply busy{{503, {{"retry-after", "0"}}}};
  servers.intercept = [&](const HttpRequest&) { return busy; };
  CHECK(error_of_reading(servers, kWebFile) == Containing{"(HTTP 503); gave up after 6 attempts"});
  CHECK(servers.requests.size() == 6);
  busy = {{429, {{"ratelimit", R"("resolvers";r=0;t=3600)"}}}};
  CHECK(error_of_reading(servers, kWebFile) == Containing{"a wait of 3,601 s"});
  CHECK(servers.requests.size() == 1);
  busy = redirect_to(kWebFile);
  CHECK(error_of_reading(servers, kWebFile) == Containing{"redirects more than 10 times"});
}

TEST_CASE("a host is given up once two of its files in a row have been", "[remote]") {
  FakeServers servers;
  servers.intercept = [](const HttpRequest& request) {
    return request.url.path.starts_with("/good") ? FakeReply{{200}, "content"}
                                                 : FakeReply{{503, {{"retry-after", "0"}}}};
  };
  servers.run([&] {
    const auto error_for = [](const std::string& name) {
      return error_of([&] { static_cast<void>(remote_text("https://web.test/" + name)); });
    };
    CHECK(error_for("bad1") == Containing{"gave up"});
    CHECK(error_for("good1") == "no error");
    CHECK(error_for("bad2") == Containing{"gave up"});
    CHECK(error_for("bad3") == Containing{"gave up"});
    CHECK(error_for("bad4") == Containing{"two other files have just failed: web.test is busy"});
    CHECK(servers.requests.size() == 19);
    CHECK(remote_text("https://other.test/good") == "content");
  });
}

TEST_CASE("credentials do not outlast a redirect to another origin", "[remote]") {
  FakeServers servers;
  servers.home.write(".cache/huggingface/token", "hf_secret\n");
  servers.set_variable("HF_ENDPOINT", "https://hub.test/");
  servers.files["https://hub.test/back"] = "content";
  const std::vector<std::string> hops{"/renamed", "https://hub.test:444/away",
                                      "https://hub.test/back"};
  servers.intercept = [&](const HttpRequest&) {
    const std::size_t hop = servers.requests.size() - 1;
    return hop < hops.size() ? std::optional(redirect_to(hops[hop])) : std::nullopt;
  };
  servers.run([] { CHECK(remote_text("hf://org/model@refs/pr/1/a b") == "content"); });
  REQUIRE(servers.requests.size() == 4);
  CHECK(servers.requests[0].url.text() == "https://hub.test/org/model/resolve/refs%2Fpr%2F1/a%20b");
  CHECK(servers.requests[1].credentials.headers.at(0) == "Authorization: Bearer hf_secret");
  CHECK(servers.requests[2].credentials.headers.empty());
  CHECK(servers.requests[3].credentials.headers.empty());

  servers.run([] { CHECK(remote_text("https://name:word@hub.test/a") == "content"); });
  CHECK(servers.requests[0].credentials.headers.empty());
  CHECK(servers.requests[1].url.user == "name:word");
  CHECK(servers.requests[2].url.user.empty());
}

TEST_CASE("a signed address that has expired is asked for again", "[remote]") {
  FakeServers servers;
  const std::string& content = servers.files["https://downloads.test/a"] = web_content();
  servers.intercept = [&](const HttpRequest& request) -> std::optional<FakeReply> {
    if (request.url.host == "web.test") {
      return redirect_to(fmt::format("https://downloads.test/a?{}", servers.requests.size() + 1));
    }
    const bool is_fresh = request.url.query == std::to_string(servers.requests.size());
    return is_fresh ? std::nullopt : std::optional(FakeReply{{403}});
  };
  servers.run([&] { CHECK((remote_text(kWebFile) == content)); });
  CHECK(servers.requests.size() == 5);
}

TEST_CASE("a denial is an error, unless a file beside it could be read", "[remote]") {
  FakeServers servers;
  servers.files[kWebFile] = "content";
  servers.intercept = [&](const HttpRequest& request) {
    return request.url.text() == kWebFile ? servers.file_reply(request) : FakeReply{{403}};
  };
  servers.run([] {
    const std::string other = "https://web.test/config.json";
    const Containing denied{"access is denied by web.test"};
    CHECK(error_of([&] { static_cast<void>(remote_store().exists(other)); }) == denied);
    CHECK(remote_text(kWebFile) == "content");
    CHECK(!remote_store().exists(other));
    CHECK(error_of([&] { static_cast<void>(remote_store().open_if_present(other)); }) == denied);
  });
}

TEST_CASE("a model is found on a server that admits to no folder", "[remote]") {
  FakeServers servers;
  const std::string folder = data_path("sharded/model");
  for (const StoreEntry& entry : disk_store().list(folder)) {
    servers.files["https://web.test/m" + entry.key.substr(folder.size())] = read_text(entry.key);
  }
  const int absence = GENERATE(404, 403);
  servers.intercept = [&](const HttpRequest& request) {
    return servers.files.contains(request.url.text()) ? servers.file_reply(request)
                                                      : FakeReply{{absence}};
  };
  servers.run([&] {
    const TensorFile file = open(absence == 404 ? "https://web.test/m" : "https://web.test/m/");
    CHECK(file.tensors.ids() == open(folder).tensors.ids());
    CHECK(std::ranges::count(file.skipped, SkippedContent::Numbers, &Skipped::content) == 1);
    CHECK(error_of([] { static_cast<void>(open("https://web.test/other/")); }) ==
          Containing{absence == 404 ? "does not list" : "access is denied"});
  });
}

TEST_CASE("a remote index leads to no local file and no other host", "[remote]") {
  FakeServers servers;
  const std::string index = "https://web.test/model/model.safetensors.index.json";
  const std::string shard = read_text(data_path("model.safetensors"));
  servers.files["https://web.test/a.safetensors"] = shard;
  servers.files["https://other.test/a.safetensors"] = shard;
  for (const std::string& name : std::vector<std::string>{
           data_path("model.safetensors"), "file://" + data_path("model.safetensors"),
           "../a.safetensors", "%2e%2e/a.safetensors", "//other.test/a.safetensors",
           "https://other.test/a.safetensors", "hf://org/model/a.safetensors"}) {
    servers.files[index] = fmt::format(R"({{"weight_map": {{"h.0.attn.bias": "{}"}}}})", name);
    CHECK(error_of([&] { servers.run([&] { static_cast<void>(open(index)); }); }) != "no error");
    for (const HttpRequest& request : servers.requests) {
      CHECK(url_decoded(request.url.text()).starts_with("https://web.test/model/"));
      CHECK(url_decoded(request.url.text()).find("..") == std::string::npos);
    }
  }
}

TEST_CASE("a server's failure is no reason to skip a file of a folder", "[remote]") {
  FakeServers servers;
  servers.files["https://web.test/f/"] =
      R"(<title>Index of /f/</title> <a href="a.npy"> <a href="unlabelled">)";
  servers.files["https://web.test/f/a.npy"] = read_text(data_path("matrix.npy"));
  servers.intercept = [](const HttpRequest& request) {
    return request.url.path == "/f/unlabelled"
               ? std::optional(FakeReply{{503, {{"retry-after", "0"}}}})
               : std::nullopt;
  };
  CHECK(error_of([&] { servers.run([] { static_cast<void>(open("https://web.test/f/")); }); }) ==
        Containing{"unlabelled: web.test is busy"});
}

TEST_CASE("a verdict on a Zarr group does not rest on its consolidated metadata", "[remote]") {
  FakeServers servers;
  const std::string group = "https://web.test/g.zarr/";
  servers.files = {{group, R"(<title>Index of /g.zarr/</title> <a href="later/">)"},
                   {group + ".zmetadata", R"({"metadata": {}})"},
                   {group + "later/.zarray", R"({"zarr_format": 2, "shape": [1], "chunks": [1],)"
                                             R"( "dtype": "<f4", "order": "C"})"}};
  servers.run([&] {
    CHECK(open(group).tensors.empty());
    CHECK(open(group, {.scrutiny = Scrutiny::FindNonFinite}).tensors.size() == 1);
  });
}

TEST_CASE("a web server's index gives only what is in the folder", "[remote]") {
  FakeServers servers;
  const std::string links =
      R"(<a href="../">up</a> <A class=x HREF='b%2010.npy'> <a href="b%209.npy"> <a href="?C=N">)"
      R"(<a href="/f/sub/"> <a href="sub/deep.npy"> <a href="https://other.test/f/x.npy">)"
      R"(<a href="c&amp;d%3F.npy"> <a href="%2e%2e%2fx.npy">)";
  servers.files["https://web.test/f/"] = "<title>Index of /f/</title>" + links;
  servers.files["https://web.test/page/"] = "<title>Our models</title>" + links;
  servers.run([] {
    CHECK(remote_keys_in("https://web.test/f") ==
          std::vector<std::string>{"https://web.test/f/b 9.npy", "https://web.test/f/b 10.npy",
                                   "https://web.test/f/c&d%3F.npy", "https://web.test/f/sub/"});
    CHECK(!remote_store().can_list("https://web.test/page/"));
  });
}

TEST_CASE("the Hub's pages are asked of its endpoint, and pin each file's content", "[remote]") {
  FakeServers servers;
  servers.set_variable("HF_ENDPOINT", "https://mirror.test");
  const std::string hash(64, 'a');
  servers.files["https://downloads.test/a"] = "new";
  servers.intercept = [&](const HttpRequest& request) -> std::optional<FakeReply> {
    if (request.url.host != "mirror.test") {
      return std::nullopt;
    }
    if (request.url.path != "/api/datasets/org/set/tree/main/f") {
      FakeReply reply = redirect_to("https://downloads.test/a");
      reply.response.headers["x-linked-etag"] = std::string(64, 'b');
      return reply;
    }
    if (request.url.query.empty()) {
      return FakeReply{{200, {{"link", R"(<https://hub.test/tree?cursor=2>; rel="next")"}}},
                       R"([{"type": "directory", "path": "f/sub"}])"};
    }
    return FakeReply{{200}, R"([{"path": "f/a", "size": 3, "lfs": {"oid": ")" + hash + R"("}}])"};
  };
  servers.run([&] {
    const std::string folder = "hf://datasets/org/set/f/";
    CHECK(remote_keys_in(folder) == std::vector<std::string>{folder + "a", folder + "sub/"});
    CHECK(remote_store().stat(folder + "a").size_bytes == 3);
    CHECK(!remote_store().exists(folder + "b"));
    CHECK(servers.requests.size() == 2);
    CHECK(error_of([&] { static_cast<void>(remote_text(folder + "a")); }) == Containing{"changed"});
  });
}

TEST_CASE("files of the Hub come from one commit, though their branch moves", "[remote]") {
  FakeServers servers;
  const std::string first(40, 'a');
  const std::string files = "https://huggingface.co/org/model/resolve/";
  servers.files = {{files + "main/index", "index"},
                   {files + "main/changed", "new"},
                   {files + first + "/changed", "old"},
                   {files + first + "/removed", "kept"}};
  servers.set_variable("HF_TOKEN", "token");
  servers.intercept = [&](const HttpRequest& request) {
    FakeReply reply = servers.file_reply(request);
    const bool has_moved =
        servers.requests.size() > 1 && request.url.text().starts_with(files + "main");
    reply.response.headers["x-repo-commit"] = has_moved ? std::string(40, 'b') : first;
    return reply;
  };
  servers.run([] {
    CHECK(remote_text("hf://org/model/index") == "index");
    CHECK(remote_text("hf://org/model/changed") == "old");
    CHECK(remote_text("hf://org/model/removed") == "kept");
  });
  CHECK(servers.requests.back().credentials.headers.size() == 1);
}

TEST_CASE("the Hub's cache serves a file only if it is the present one", "[remote]") {
  FakeServers servers;
  const std::string commit(40, 'c');
  const std::string cache = ".cache/huggingface/hub/models--org--model/";
  servers.home.write(cache + "snapshots/" + commit + "/a", "cached");
  servers.home.write(cache + "refs/main", commit);
  servers.files["https://huggingface.co/org/model/resolve/main/a"] = "newer";
  std::string present = commit;
  servers.intercept = [&](const HttpRequest& request) {
    FakeReply reply = servers.file_reply(request);
    reply.response.headers = {{"x-repo-commit", present},
                              {"etag", "../refs/main"},
                              {"content-range", reply.response.header("content-range")}};
    return reply;
  };
  servers.run([&] { CHECK(remote_text("hf://org/model/a") == "cached"); });
  present.assign(40, 'd');
  servers.run([&] { CHECK(remote_text("hf://org/model/a") == "newer"); });
  servers.run([&] { CHECK(remote_text("hf://org/model@" + commit + "/a") == "cached"); });
  CHECK(servers.requests.empty());
  servers.set_variable("HF_HUB_OFFLINE", "true");
  servers.run([] { CHECK(remote_keys_in("hf://org/model").at(0) == "hf://org/model/a"); });
  CHECK(error_of_reading(servers, "hf://org/model/b") == Containing{"HF_HUB_OFFLINE is set"});
  CHECK(servers.requests.empty());
}

TEST_CASE("a bucket is addressed as AWS's clients do, and its region is learnt", "[remote]") {
  FakeServers servers;
  servers.set_variable("AWS_ACCESS_KEY_ID", "id");
  servers.set_variable("AWS_SECRET_ACCESS_KEY", "secret");
  servers.set_variable("AWS_SESSION_TOKEN", "token");
  servers.files["https://models.s3.eu-west-1.amazonaws.com/a%2Bb/c%20d"] = "one";
  servers.files["https://s3.eu-west-1.amazonaws.com/my.models/a"] = "two";
  std::string region = "eu-west-1";
  servers.intercept = [&](const HttpRequest& request) {
    return request.credentials.aws->region == region
               ? servers.file_reply(request)
               : FakeReply{{301, {{"x-amz-bucket-region", region}}}};
  };
  servers.run([] {
    CHECK(remote_text("s3://models/a+b/c d") == "one");
    CHECK(remote_text("s3://my.models/a") == "two");
  });
  CHECK(servers.requests.at(0).url.host == "models.s3.us-east-1.amazonaws.com");
  CHECK(servers.requests.at(1).credentials.headers.at(0) == "x-amz-security-token: token");
  region = "other.test/";
  CHECK(error_of_reading(servers, "s3://models/a") == Containing{"HTTP 301"});
  CHECK(servers.requests.size() == 1);
}

TEST_CASE("AWS's settings come from its variables, and then from its files", "[remote]") {
  FakeServers servers;
  CHECK(read_aws_settings().key_id.empty());
  servers.home.write(".aws/credentials",
                     "\xef\xbb\xbf[default]\r\naws_access_key_id = a\r\n# note\r\n"
                     "AWS_SECRET_ACCESS_KEY=b=c\r\n");
  servers.home.write(".aws/config",
                     "[default]\nregion = eu-west-1\naws_session_token = stale\n"
                     "[profile  lab]\naws_access_key_id: d\naws_secret_access_key = e\n"
                     "endpoint_url = https://any.test\nservices = own\n"
                     "[services own]\ns3 =\n  endpoint_url = http://s3.test:9000\n");
  AwsSettings settings = read_aws_settings();
  CHECK(settings.key_id + settings.secret + settings.session_token == "ab=c");
  CHECK(settings.region == "eu-west-1");
  CHECK(!settings.endpoint);
  servers.set_variable("AWS_PROFILE", "lab");
  settings = read_aws_settings();
  CHECK(settings.key_id + settings.secret + settings.region == "deus-east-1");
  CHECK(settings.endpoint->origin() == "http://s3.test:9000");
  servers.set_variable("AWS_ACCESS_KEY_ID", "f");
  CHECK(error_of([] { static_cast<void>(read_aws_settings()); }) == Containing{"its secret"});
  servers.set_variable("AWS_PROFILE", "absent");
  CHECK(error_of([] { static_cast<void>(read_aws_settings()); }) == Containing{"'absent'"});
}

}  // namespace tenspect::test
