// What lies behind the public handles.
#pragma once

#include "hone/hone.hpp"
#include "plan/plan.h"

namespace hone::impl {

struct Access {
  static const std::shared_ptr<impl::Context>& state(const hone::Context& context) { return context.state_; }
  static const impl::Plan& state(const hone::Plan& plan) { return *plan.state_; }
  static const Device& device(const hone::Context& context) { return context.state_->usable_device(); }
  static void release(const hone::Context& context, void* memory) noexcept {
    if (!context.state_->is_stranded()) context.state_->device->release(memory);
  }
  static std::span<const hone_binding> bindings(const VariantPack& pack) { return pack.bindings_; }
  static void* workspace(const VariantPack& pack) { return pack.workspace_; }
  static hone::Plan wrap(impl::Plan plan) { return hone::Plan(std::make_unique<impl::Plan>(std::move(plan))); }
};

}  // namespace hone::impl
