#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"
#include "keelson/base/result.h"

namespace keelson {

// Runs a service, such as an HTTP server, on a thread and a loop of its own, so that work on the
// caller's loop cannot delay it. The service is made, used and destroyed on that thread only:
//
//   struct Service {
//     Task<Result<>> start(Options options);   // Ends once it is serving.
//     Task<Result<>> handle(Command command);  // For call() and post().
//     Task<> drain();                          // Ends once its requests in flight have.
//   };
//
//   ServingThread<Command> thread;
//   KEELSON_CO_CHECK(co_await thread.start<Service>(options));
//
// Commands and drain() begin in the order in which they were sent, but do not wait for one another,
// so a command that is stuck cannot hold up a shutdown. Dropping a ServingThread cancels whatever
// is still running, destroys the service and joins the thread. One loop.
template <Sendable Command>
class ServingThread {
 public:
  using OneLoop = void;

  // Call it once. Returns what the service's start() did.
  template <class Service, Sendable... Args>
  Task<Result<>> start(Args... args) {
    Mailbox<Result<Sender>> started(1);
    thread_ =
        std::make_unique<LoopThread>(&run<Service, Args...>, started.sender(), std::move(args)...);
    KEELSON_CO_TRY(sender_, co_await started.receive());
    co_return Result<>();
  }

  // Returns what the service's handle() did.
  Task<Result<>> call(Command command) const { return ask(std::move(command)); }
  // Does not wait. Returns false if the service has not started or is too far behind.
  bool post(Command command) const { return send({.command = std::move(command)}); }
  // Ends when the service's drain() has.
  Task<Result<>> drain() const { return ask(std::nullopt); }

 private:
  static constexpr std::size_t kMaxUnread = 64;

  struct Message {
    // A message without a command asks the service to drain.
    std::optional<Command> command;
    std::optional<Mailbox<Result<>>::Sender> reply = {};
  };
  using Sender = Mailbox<Message>::Sender;

  bool send(Message message) const { return sender_ && sender_->send(std::move(message)); }

  Task<Result<>> ask(std::optional<Command> command) const {
    Mailbox<Result<>> reply(1);
    if (!send({std::move(command), reply.sender()})) {
      co_return Error("the serving thread has not started, or is too far behind");
    }
    co_return co_await reply.receive();
  }

  // The arguments are moved into the service's start(), so that the thread keeps no copy of a
  // resource, such as a listening socket, that the service releases when it drains.
  template <class Service, class... Args>
  static Task<> run(Mailbox<Result<Sender>>::Sender started, Args... args) {
    Service service;
    if (const Result<> outcome = co_await service.start(std::move(args)...); !outcome) {
      started.send(outcome.error());
      co_return;
    }
    Mailbox<Message> messages(kMaxUnread);
    started.send(messages.sender());
    Scope answering;
    while (true) answering.spawn(answer(&service, co_await messages.receive()));
  }

  template <class Service>
  static Task<> answer(Service* service, Message message) {
    Result<> outcome;
    if (message.command) {
      outcome = co_await service->handle(*std::move(message.command));
    } else {
      co_await service->drain();
    }
    if (message.reply) message.reply->send(std::move(outcome));
  }

  std::optional<Sender> sender_;
  std::unique_ptr<LoopThread> thread_;
};

}  // namespace keelson
