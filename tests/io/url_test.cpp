#include <fmt/format.h>

#include "io/url.hpp"

#include "checkpoint/operand.hpp"
#include "io/fake_servers.hpp"
#include "io/paths.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tenspect::test {

TEST_CASE("a link is followed as RFC 3986 says", "[remote]") {
  const Url base = *Url::of_web("http://user:secret@a/b/c/d?q");
  for (const auto& [reference, expected] :
       std::map<std::string, std::string>{{"g", "http://a/b/c/g"},
                                          {"./g/", "http://a/b/c/g/"},
                                          {"/g", "http://a/g"},
                                          {"//g", "http://g/"},
                                          {"?y", "http://a/b/c/d?y"},
                                          {"g?y#s", "http://a/b/c/g?y"},
                                          {"..", "http://a/b/"},
                                          {"../../../g", "http://a/g"},
                                          {"a b", "http://a/b/c/a%20b"},
                                          {"HTTPS://a@b:1/x", "https://b:1/x"}}) {
    CHECK(base.followed(reference)->text() == expected);
    CHECK(base.followed(reference)->user.empty());
  }
  CHECK(!base.followed("file:///etc/hostname"));
  CHECK(!base.followed("http://a\\.b/"));
  CHECK(Url::of_web("https://A.test:443")->origin() == "https://a.test");
  CHECK(Url::of_web("http://a.test:443")->origin() == "http://a.test:443");
}

TEST_CASE("a key shows no secret, and still tells URLs apart", "[remote]") {
  const std::string first = key_of_path("https://name:secret@keys.test/a.npy?sig=1");
  const std::string second = key_of_path("https://keys.test/a.npy?sig=2");
  CHECK(first == "https://***@keys.test/a.npy");
  CHECK(second == "https://***2@keys.test/a.npy");
  CHECK(key_of_path(first) == first);
  CHECK(key_of_path("https://keys.test/a.npy") == "https://keys.test/a.npy");
  CHECK(url_of_web_key(first).user == "name:secret");
  CHECK(url_of_web_key(sibling_path(second, "b?.npy")).text() ==
        "https://keys.test/b%3F.npy?sig=2");
  CHECK(error_of([] { static_cast<void>(url_of_web_key("https://***@elsewhere.test/a.npy")); }) ==
        Containing{"give the whole URL"});
  CHECK(key_of_path("hf://owner/name@v1/a:b@c") == "hf://owner/name@v1/a:b@c");
  CHECK(key_of_path("a?b#c.npy") == "a?b#c.npy");
}

TEST_CASE("a URL in which a password may run on is neither shown nor asked for", "[remote]") {
  FakeServers servers;
  const auto error_for = [&](const std::string& operand) {
    std::string error = error_of(
        [&] { servers.run([&] { static_cast<void>(open_operand(parse_operand(operand), {})); }); });
    CHECK(servers.requests.empty());
    CHECK(error.find("qq") == std::string::npos);
    return error;
  };
  for (const char* const user :
       {"qq:qq/qq", "qq:12/qq", "q.qq:12#qq", "qq:12?qq", "qq:/qq", "qq/qq", "qq:qq@qq.qq/qq",
        "qq:12/q::qq", "qq:q/q::qq", "***qq:1/qq"}) {
    INFO(user);
    const std::string url = fmt::format("https://{}@web.test/a.npy", user);
    CHECK(error_for(url) == Containing{"https://***: the URL has no plain host"});
    servers.set_variable("HF_ENDPOINT", url);
    CHECK(error_for("hf://org/model") == Containing{"HF_ENDPOINT is not"});
  }
  servers.set_variable("HF_ENDPOINT", "");
  for (const char* const url :
       {"s3://qq:q/q@qq@bucket/a.npy", "s3://qq:q::qq@bucket", "hf://qq@org/model"}) {
    CHECK(error_for(url) == Containing{"://***: a URL of"});
  }
  for (const char* const path :
       {" https://qq:qq@web.test/a.npy", "https:/qq:qq@web.test/a.npy", "a:qq@web.test/a.npy",
        "git+https://qq@web.test/a", "web.test/a.npy?sig=qq", "'https://qq:qq::qq@web.test'"}) {
    CHECK(error_for(path) == Containing{"***: there is no such path"});
    CHECK(error_of([&] { save(path + std::string("/a.npz"), {}); }) == Containing{"***: there"});
  }
  for (const char* const url :
       {"https://cdn.test/a@1/b", "http://127.0.0.1:80/a@1", "http://nas/a%40"}) {
    CHECK(key_of_path(url) == url);
  }
}

TEST_CASE("a URL inside a word of a command keeps its secrets", "[remote]") {
  CHECK(with_keys_for_urls("a=@https://qq:q,q@inside.test/a.json,b='https://inside.test/b?qq'") ==
        "a=@https://***@inside.test/a.json,b='https://***2@inside.test/b'");
  CHECK(run_tenspect({"https:/qq:qq@inside.test/a"}).err == Containing{" https:***: there is no"});
  CHECK(with_keys_for_urls(" s3://bucket/a b\n") == "s3://bucket/a b");
  CHECK(with_keys_for_urls("x @ h('https://a')") == "x @ h('https://a')");
}

TEST_CASE("a web folder's tensors have their names without escapes", "[remote]") {
  FakeServers servers;
  servers.files["http://nas:81/"] = R"(<title>Index of /</title> <a href="a@1/">)";
  servers.files["http://nas:81/a%401/"] =
      R"(<title>Index of /</title> <a href="b%25.safetensors">)";
  servers.files["http://nas:81/a%401/b%25.safetensors"] = read_text(data_path("model.safetensors"));
  servers.run([] {
    const TensorFile file = open("http://nas:81/", {.folder_scope = FolderScope::Recursive});
    CHECK(file.tensors.get("a@1.b%.h.0.attn.bias") != nullptr);
  });
}

TEST_CASE("a URL is split from its selector without a request", "[remote]") {
  FakeServers servers;
  servers.run([] {
    const Operand operand = parse_operand("http://[::1]:8000/a.pt::layer::0");
    CHECK(operand.path == "http://[::1]:8000/a.pt");
    CHECK(operand.selector == "layer::0");
    CHECK(parse_operand("s3://bucket::w?").selector == "w?");
    CHECK(parse_operand("https://split.test/a.pt?sig=1::w?").path == "https://***@split.test/a.pt");
  });
  CHECK(servers.requests.empty());
}

TEST_CASE("a page of the Hub stands for its hf:// URL", "[remote]") {
  FakeServers servers;
  const std::string hub = "https://huggingface.co/";
  CHECK(key_of_path(hub + "org/model") == "hf://org/model");
  CHECK(key_of_path(hub + "org/model/blob/main/a%20b.gguf") == "hf://org/model/a b.gguf");
  CHECK(key_of_path(hub + "datasets/org/set/resolve/refs%2Fpr%2F1/x.npy?download=true") ==
        "hf://datasets/org/set@refs%2Fpr%2F1/x.npy");
  servers.set_variable("HF_ENDPOINT", "https://mirror.test");
  CHECK(key_of_path(hub + "org/model") == hub + "org/model");
}

TEST_CASE("an output that is a URL is refused", "[remote]") {
  for (const char* const command :
       {"convert data/matrix.npy -o", "stack data/matrix.npy -o", "inspect data/matrix.npy --png",
        "check data/matrix.npy --write-spec"}) {
    const Outcome outcome = run_shell(fmt::format("tenspect {} nowhere://bucket/a.npy", command));
    CHECK(outcome.exit_code == 2);
    CHECK(outcome.err == Containing{"an output cannot be a URL"});
  }
  CHECK(error_of([] { save("s3://bucket/a.npz", {}); }) == Containing{"cannot be a URL"});
  CHECK(run_tenspect({"inspect", "nowhere://bucket/a.npy"}).err ==
        Containing{"nowhere:// is not read"});
}

}  // namespace tenspect::test
