#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <string_view>
#include <typeinfo>

#include "keelson/api/key.h"
#include "keelson/api/resource.h"
#include "keelson/value/value.h"

namespace keelson {

// A Kubernetes object. Immutable: any thread, and a copy is O(1). The string_views and references
// that it returns are valid while any copy of it exists. Missing fields read as empty.
class Object {
 public:
  explicit Object(Value document);
  static Object make(const Resource& resource, std::string_view ns, std::string_view name);

  const Value& value() const { return node_->document; }
  const Value& operator[](std::string_view field) const { return value()[field]; }
  const Value& at(Value::Path path) const { return value().at(path); }

  const Key& key() const { return node_->key; }
  std::string_view ns() const { return key().ns(); }
  std::string_view name() const { return key().name(); }
  std::string_view api_version() const;
  std::string_view kind() const;
  const Value& metadata() const;
  std::string_view uid() const;
  std::string_view resource_version() const;
  const Value& labels() const;
  const Value& annotations() const;
  std::optional<std::string_view> label(std::string_view name) const;
  std::optional<std::string_view> annotation(std::string_view name) const;
  // It has a deletionTimestamp.
  bool is_deleting() const;
  // Whether this object's controller ownerReference has the UID of `owner`.
  bool is_controlled_by(const Object& owner) const;

  // These return a changed copy. It has no attachment, since that described the old object.
  [[nodiscard]] Object with(Value::Path path, Value value) const;
  [[nodiscard]] Object without(Value::Path path) const;
  [[nodiscard]] Object with_label(std::string_view name, std::string_view text) const;
  [[nodiscard]] Object with_annotation(std::string_view name, std::string_view text) const;
  // Makes `owner` the controller, so that the garbage collector deletes this object with it.
  [[nodiscard]] Object controlled_by(const Object& owner) const;

  // An attachment is what a cache's projection worked out once, such as parsed annotations or a
  // compiled policy. It is never written to the cluster.
  template <class T>
  [[nodiscard]] Object with_attachment(T attachment) const {
    return attach(std::make_shared<const Attached<T>>(std::move(attachment)));
  }
  template <class T>
  const T* attachment() const {
    const Attachment* any = node_->attachment.get();
    const bool attached = any != nullptr && typeid(*any) == typeid(Attached<T>);
    return attached ? &static_cast<const Attached<T>*>(any)->content : nullptr;
  }

  // This object with the attachment that `other` has, if any.
  [[nodiscard]] Object with_attachment_of(const Object& other) const {
    return attach(other.node_->attachment);
  }

  // Whether nothing differs but the resourceVersion. Attachments without an operator== count as
  // different.
  bool differs_only_in_version(const Object& other) const;

  friend bool operator==(const Object& left, const Object& right) {
    return left.value() == right.value();
  }

 private:
  struct Attachment {
    virtual ~Attachment() = default;
    virtual bool equals_that_of(const Object& other) const = 0;
  };
  template <class T>
  struct Attached final : Attachment {
    explicit Attached(T attached) : content(std::move(attached)) {}
    bool equals_that_of(const Object& other) const override {
      // Containers declare an operator== even when their items have none.
      if constexpr (std::equality_comparable<T> && !requires { typename T::value_type; }) {
        const T* theirs = other.attachment<T>();
        return theirs != nullptr && *theirs == content;
      }
      return false;
    }

    T content;
  };
  struct Node {
    Value document;
    Key key;
    std::shared_ptr<const Attachment> attachment;
  };

  Object attach(std::shared_ptr<const Attachment> attachment) const;

  std::shared_ptr<const Node> node_;
};

}  // namespace keelson
