/* An operator's part of its task's budget. It may hold half of what the others leave, so that those which
 * start later in the same stage have room too. Only the task's own history decides, never timing. */
#pragma once

#include "task/task.h"

typedef struct Claim {
    Budget *budget;
    size_t held;
} Claim;

#define CLAIM_FLOOR (128 * KIB)

static inline Claim claim_on(Task *task) {
    return (Claim){.budget = &task->budget};
}

static inline size_t claim_limit(const Claim *claim) {
    size_t half = (budget_left(claim->budget) + claim->held) / 2;
    return size_max(half, size_max(claim->budget->limit / 32, CLAIM_FLOOR));
}

static inline void claim_release(Claim *claim) {
    if (claim->held) budget_give_back(claim->budget, claim->held);
    claim->held = 0;
}

/* Records what the operator holds, and returns whether that is within its limit. */
static inline bool claim_set(Claim *claim, size_t bytes) {
    claim_release(claim);
    bool fits = bytes <= claim_limit(claim);
    budget_take(claim->budget, bytes);
    claim->held = bytes;
    return fits;
}
