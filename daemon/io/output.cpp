#include "daemon/io/output.hpp"

#include <fmt/format.h>

#include "daemon/io/file/file_output.hpp"
#include "daemon/io/nats/nats_output.hpp"
#include "daemon/io/tcp/tcp_output.hpp"
#include "daemon/io/wire.hpp"
#include "daemon/io/zeromq/zeromq_output.hpp"
#include "pipeline/base/text.hpp"

namespace spectrad {

std::string identity_of(const OutputConfig& config) {
  return std::visit(
      Overloaded{
          [](const TcpTarget& listen) {
            return fmt::format("{} {}{}", listen.connects ? "connect" : "listen",
                               listen.address.text(), listen.raw ? " raw" : "");
          },
          [](const ZeroMqTarget& zeromq) {
            return fmt::format("zeromq {} {}{}{}{}{}", zeromq.address.text(),
                               zeromq.pushes ? "push" : "pub", zeromq.raw ? " raw" : "",
                               zeromq.tags ? " tags" : "", zeromq.allow.empty() ? "" : " ",
                               fmt::join(zeromq.allow, " "));
          },
          [](const NatsTarget& nats) {
            return fmt::format("nats {}{}", nats.store.broker.text(),
                               nats.is_pooled ? " pool" : "");
          },
          [](const FileTarget& file) { return "file " + file.path.lexically_normal().native(); }},
      config.target);
}

std::string terms_of(const OutputConfig& config, const Description& description) {
  const auto* listen = std::get_if<TcpTarget>(&config.target);
  if (listen == nullptr) return {};
  return fmt::format("{} {}", digest_of(listen->access.token),
                     listen->raw ? wire::raw_form(description) : "framed");
}

std::unique_ptr<Output> make_output(const std::string& owner, const OutputConfig& config,
                                    const Description& description, IoThreads& threads,
                                    Ports& ports, FolderIndexes& folders) {
  return std::visit(
      Overloaded{[&](const TcpTarget& listen) {
                   return serve_readers(
                       listen, description,
                       listen.connects ? nullptr : ports.open(listen.address, owner),
                       threads.next());
                 },
                 [&](const ZeroMqTarget& zeromq) {
                   return serve_zeromq(zeromq, description, ports.open(zeromq.address, owner));
                 },
                 [&](const NatsTarget& nats) {
                   return store_in_broker(nats, description, threads.next());
                 },
                 [&](const FileTarget& file) {
                   return write_to_file(file, description, folders.of(file.path.parent_path()));
                 }},
      config.target);
}

}  // namespace spectrad
