// The final status of a verdict. A diagnosis and a stream's readings both take it from here.
#pragma once

#include "cpu/verdicts.hpp"

namespace judder::cpu {

// Codes for a part of a recording, beside the class indices.
constexpr Index kNovelPart = -1, kUndecidedPart = -2;
constexpr double kMinPartConfidence = 0.95, kMinPartNovelty = 1.2;

// The class that a part clearly belongs to, or one of those codes. A part is one of many tests on
// a recording, so it needs stronger evidence than the whole.
inline Index classify_part(Index status, Index closest, double confidence, double novelty) {
  if (status == kNoSignal) return kUndecidedPart;
  if (novelty > kMinPartNovelty) return kNovelPart;
  return status == kKnown && confidence > kMinPartConfidence ? closest : kUndecidedPart;
}

// What is known beside the summed evidence of the windows.
struct DecisionContext {
  bool is_healthy, is_unreliable;      // of the closest class
  double speed_novelty, line_novelty;  // above 1 for an untrained speed, and for a grown line
  bool may_have_fault;                 // in a part of the signal, or hidden by clipping
};

struct Decision {
  Index status;
  double novelty;
};

// Withholds the label of a `verdict` from `judge` that its `context` contradicts.
inline Decision decide_status(Decision verdict, const DecisionContext& context) {
  if (verdict.status == kUnknown || verdict.status == kNoSignal) return verdict;
  if (context.speed_novelty > 1) return {kUnknown, context.speed_novelty};
  if (context.is_healthy && context.line_novelty > 1) return {kUnknown, context.line_novelty};
  if (context.is_unreliable || (context.is_healthy && context.may_have_fault))
    return {kInconclusive, verdict.novelty};
  return verdict;
}

}  // namespace judder::cpu
