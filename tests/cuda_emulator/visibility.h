// What one block can see of another's stores within a launch: no more than CUDA promises.
//
// A `__stcg` reaches a `__ldcg` only along this chain, and without it the load gives NaNs:
//
//   store, [barrier,] fence, atomic      then      atomic or load_relaxed, fence, [barrier,] load
//
// A barrier is needed where the chain passes from one thread of a block to another. Memory itself
// changes only when the launch ends, so a plain load gets stale numbers, as from an L1 cache.

#include <memory>
#include <unordered_map>
#include <vector>

namespace emulator {

constexpr long NEVER = 1L << 62;

struct Store {
    float4 value;
    long published;  // the time of the atomic that completed the writer's half of the chain
};

static std::unordered_map<const float4*, Store> stores;  // of this launch
static long now;  // counts atomics

// One thread's part in such chains.
struct View {
    using Stores = std::vector<Store*>;

    Stores own;  // since the last barrier
    std::shared_ptr<Stores> of_block;  // before the last barrier
    Stores fenced;
    long observed = 0;  // the time at which it last read an atomic word
    long acquired = 0;  // it can see what was published up to this time

    void store(float4* to, float4 value) { own.push_back(&(stores[to] = {value, NEVER})); }

    void fence() {
        fenced = own;
        if (of_block) fenced.insert(fenced.end(), of_block->begin(), of_block->end());
        acquired = std::max(acquired, observed);
    }

    void signal() {
        observed = ++now;
        for (Store* store : fenced) store->published = std::min(store->published, now);
    }

    void observe() { observed = now; }

    float4 load(const float4* from) const {
        auto found = stores.find(from);
        bool visible = found != stores.end() && found->second.published <= acquired;
        return visible ? found->second.value : float4{NAN, NAN, NAN, NAN};
    }
};

// A block's threads pool what they have stored, and what they can see.
static void barrier(View** views, int count) {
    if (stores.empty()) return;
    auto pooled = views[0]->of_block ? views[0]->of_block : std::make_shared<View::Stores>();
    long acquired = 0;
    for (int i = 0; i < count; i++) {
        pooled->insert(pooled->end(), views[i]->own.begin(), views[i]->own.end());
        views[i]->own.clear();
        acquired = std::max(acquired, views[i]->acquired);
    }
    for (int i = 0; i < count; i++) views[i]->of_block = pooled, views[i]->acquired = acquired;
}

static void complete_stores() {
    for (auto& [address, store] : stores) *(float4*)address = store.value;
    stores.clear();
}

}  // namespace emulator
