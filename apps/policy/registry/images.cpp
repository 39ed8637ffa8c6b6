#include "apps/policy/registry/images.h"

#include "keelson/base/log.h"

#include "apps/policy/registry/service.h"

namespace keelson::policy::registry {
namespace {

constexpr std::size_t kMaxUnreadQuestions = 16'384;
constexpr std::size_t kMaxRecentBytes = 16U << 20U;

}  // namespace

// All that the service's thread owns.
class Images::Host {
 public:
  Host(Images images, Options options, std::optional<Client> cluster)
      : images_(std::move(images)), service_(std::move(options), std::move(cluster)) {}

  Task<> run() {
    Mailbox<Question> questions(kMaxUnreadQuestions);
    images_.inbox_.publish(questions.sender());
    while (true) answering_.spawn(answer(co_await questions.receive()));
  }

 private:
  Task<> answer(Question question) {
    const Result<ImageService::Reply> reply = co_await service_.answer(question.query);
    if (!reply) {
      question.reply.send(reply.error());
      co_return;
    }
    const Value value = reply->answer.to_value();
    const Value cached = value.with(kIsCached, true);
    if (reply->holds_until > now()) remember(question.query->name(), cached, reply->holds_until);
    question.reply.send(reply->is_cached ? cached : value);
  }

  // A query names Secrets, and what those hold may change. So these answers are all dropped soon.
  void remember(std::string name, const Value& answer, Instant holds_until) {
    const auto recent = images_.recent_.latest();
    const std::size_t bytes = name.size() + answer.weight();
    if (recent_bytes_ + bytes > kMaxRecentBytes) return;
    if (recent->empty()) answering_.spawn(forget_soon());
    if (recent->find(name) == nullptr) recent_bytes_ += bytes;
    images_.recent_.publish(recent->with(std::move(name), {answer, holds_until}));
  }

  Task<> forget_soon() {
    co_await sleep_for(Keychain::kFreshFor);
    images_.recent_.publish({});
    recent_bytes_ = 0;
  }

  Images images_;
  ImageService service_;
  std::size_t recent_bytes_ = 0;
  Scope answering_;
};

Task<> Images::run_host(Images images, Options options, std::optional<ClusterConfig> cluster) {
  std::optional<Client> client;
  // The same config has already made the server's other clients, so a failure here will pass.
  while (cluster && !client) {
    if (Result<Client> made = Client::make(*cluster, {.name = "keelson-policy"})) {
      client = *std::move(made);
    } else {
      log::error("cannot read pull Secrets", {{"cause", made.error().message()}});
      co_await sleep_for(5s);
    }
  }
  Host host(std::move(images), std::move(options), std::move(client));
  co_await host.run();
}

std::unique_ptr<LoopThread> Images::start(Options options,
                                          std::optional<ClusterConfig> cluster) const {
  return std::make_unique<LoopThread>(&run_host, *this, std::move(options), std::move(cluster));
}

Task<> Images::serve_when_asked(Images images, Options options,
                                std::optional<ClusterConfig> cluster) {
  for (auto asked = images.is_asked_.latest(); !*asked;) {
    asked = co_await images.is_asked_.next(asked);
  }
  const std::unique_ptr<LoopThread> thread = images.start(std::move(options), std::move(cluster));
  co_await sleep_until(Instant::max());
}

Task<Result<Value>> Images::ask(std::shared_ptr<const ImageQuery> query) const {
  std::shared_ptr<const Inbox> inbox = inbox_.latest();
  if (!*inbox) is_asked_.publish(true);
  while (!*inbox) inbox = co_await inbox_.next(inbox);
  Mailbox<Result<Value>> reply(1);
  if (!(*inbox)->send({std::move(query), reply.sender()})) {
    co_return fail("too many questions about images are waiting");
  }
  co_return co_await reply.receive();
}

std::optional<Value> Images::recall(const std::string& name) const {
  const auto recent = recent_.latest();
  const Recent* found = recent->find(name);
  return found != nullptr && now() < found->expiry ? std::optional(found->answer) : std::nullopt;
}

}  // namespace keelson::policy::registry
