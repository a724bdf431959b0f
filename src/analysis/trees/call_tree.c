/* A trace can hold millions of distinct paths, of which a reply shows a few. So a pass over the
 * paths grows the tree only as many levels as fit in a fixed number of nodes, and then keeps the
 * heaviest. If that cut the tree short below a node that was kept, another pass grows it from
 * there. No child outweighs its parent, so nothing that was dropped could have been kept. Each
 * worker grows a tree of its own, and they are added up after the pass. */
#include "analysis/trees/call_tree.h"

#include "analysis/trees/paths.h"
#include "analysis/trees/sampled_stacks.h"
#include "analysis/zones/scan.h"
#include "base/hot.h"

enum { ROOT = 0, TOP_DOWN_ROOM = 1 << 14, BOTTOM_UP_ROOM = 1 << 13, ROOM_PER_KEPT_NODE = 8 };

enum { SHORTCUT_BITS = 14 };

enum { SELF, PRUNED }; /* an array, to add to either without a branch */

#define NONE UINT32_MAX
/* Of the progress that is left: most trees take one pass, but it is not known beforehand. */
#define SHARE_OF_A_PASS 0.8

typedef struct {
    uint32_t parent, label; /* a parent comes before its children */
    uint32_t depth;         /* 0 for ROOT */
    uint32_t generation;    /* levels below the nodes that this pass began with */
    bool is_final;          /* all its children have been weighed */
    int64_t weights[2], count, total;
} Node;

/* Bottom-up: twice the node whose path is the start of another, plus GOES_ON if that is longer. */
typedef uint32_t Reach;
enum { GOES_ON = 1 };

/* Where the path of a label with a known caller ends, and as much of that as its callees need. */
typedef struct {
    uint64_t key; /* 0 if unused */
    Reach end, known;
} Shortcut;

/* Where the walk stands at one depth. */
typedef struct {
    uint32_t label;
    uint32_t node;   /* top-down: the deepest node on the path, or NONE outside the tree */
    bool is_beyond;  /* top-down: the path goes on below `node` */
    uint32_t caller; /* bottom-up: the depth of the next on the path, or NONE */
    uint32_t start;  /* bottom-up: the depth at which the path starts, or NONE */
    Reach known;     /* bottom-up: what is known of the path from here */
} Level;

typedef struct {
    Budget *budget;
    const TreeOptions *options;
    const bool *named;
    VEC(Node) nodes;
    uint32_t *slots; /* open addressing: nodes by parent and label. ROOT marks a free slot */
    size_t slot_bits;
    VEC(size_t) generation_sizes;
    size_t last_generation, new_nodes, room;
    VEC(Level) levels;
    Shortcut *shortcuts; /* bottom-up: a cache */
    bool *open_roots;    /* bottom-up, by label: whose paths this pass weighs. NULL for all */
    bool failed;
    char apart[64]; /* from the cache line of the next worker */
} Grower;

static inline uint32_t *slot_of(const Grower *grower, uint32_t parent, uint32_t label)
{
    uint64_t hash = parent * UINT64_C(0xbf58476d1ce4e5b9) + label * UINT64_C(0x9e3779b97f4a7c15);
    size_t at = hash >> (64 - grower->slot_bits);
    for (;; at = (at + 1) & (((size_t)1 << grower->slot_bits) - 1)) {
        const Node *node = &grower->nodes.items[grower->slots[at]];
        if (grower->slots[at] == ROOT || (node->parent == parent && node->label == label))
            return &grower->slots[at];
    }
}

static bool index_nodes(Grower *grower)
{
    for (grower->slot_bits = 10; grower->nodes.count * 8 > (size_t)1 << grower->slot_bits;)
        grower->slot_bits++;
    mem_free(grower->slots);
    grower->slots = mem_zeroed(grower->budget, (size_t)1 << grower->slot_bits, sizeof(uint32_t));
    for (uint32_t i = 1; grower->slots && i < grower->nodes.count; i++)
        *slot_of(grower, grower->nodes.items[i].parent, grower->nodes.items[i].label) = i;
    return grower->slots != NULL;
}

/* The nodes of a generation that is given up stay, only to pass their weight upwards. */
static void stop_at_generation(Grower *grower, size_t last)
{
    if (last >= grower->last_generation)
        return;
    grower->last_generation = last;
    while (grower->generation_sizes.count > last + 1)
        grower->new_nodes -= grower->generation_sizes.items[--grower->generation_sizes.count];
    if (grower->shortcuts)
        memset(grower->shortcuts, 0, sizeof(Shortcut) << SHORTCUT_BITS);
}

static uint32_t add_node(Grower *grower, uint32_t parent, uint32_t label)
{
    const Node *above = &grower->nodes.items[parent];
    Node node = {parent, label, above->depth + 1, above->generation + 1,
                 .is_final = above->depth + 1 == grower->options->max_depth};
    if ((node.generation == grower->generation_sizes.count &&
         !vec_extend(grower->budget, &grower->generation_sizes, 1)) ||
        !vec_push(grower->budget, &grower->nodes, node)) {
        grower->failed = true;
        return NONE;
    }
    uint32_t index = (uint32_t)grower->nodes.count - 1;
    *slot_of(grower, parent, label) = index;
    if (grower->nodes.count * 4 > (size_t)1 << grower->slot_bits && !index_nodes(grower)) {
        grower->failed = true;
        return NONE;
    }

    grower->generation_sizes.items[node.generation]++;
    grower->new_nodes++;
    while (grower->new_nodes > grower->room && grower->generation_sizes.count > 2)
        stop_at_generation(grower, grower->generation_sizes.count - 2);
    return index;
}

/* NONE if the tree does not go there. */
static inline uint32_t child_of(Grower *grower, uint32_t parent, uint32_t label)
{
    const Node *above = &grower->nodes.items[parent];
    if (above->generation >= grower->last_generation)
        return NONE;
    uint32_t child = *slot_of(grower, parent, label);
    if (child != ROOT)
        return child;
    return above->is_final ? NONE : add_node(grower, parent, label);
}

static inline bool folds(const Grower *grower, const Level *above, uint32_t label)
{
    return above->label == label && !grower->options->keep_recursion;
}

static inline void step_down(Grower *grower, Level *level, uint32_t label, int64_t weight,
                             int64_t count)
{
    uint32_t node = level[-1].node;
    bool is_beyond = level[-1].is_beyond;
    if (node == NONE && grower->named[label])
        node = ROOT;
    if (node != NONE && !is_beyond && !folds(grower, level - 1, label)) {
        uint32_t child = child_of(grower, node, label);
        is_beyond = child == NONE;
        node = is_beyond ? node : child;
    }
    level->node = node;
    level->is_beyond = is_beyond;
    if (node == NONE)
        return;
    grower->nodes.items[node].weights[is_beyond] += weight;
    grower->nodes.items[node].count += is_beyond ? 0 : count;
}

/* Walks a path down the tree. Its key is 0 unless `caller` alone decided the outcome. */
static Shortcut follow_path(Grower *grower, uint32_t at, Reach caller, uint64_t key)
{
    const Level *levels = grower->levels.items;
    uint32_t node = ROOT;
    for (uint32_t child; at != NONE && (child = child_of(grower, node, levels[at].label)) != NONE;
         at = levels[at].caller)
        node = child;
    const Node *nodes = grower->nodes.items;
    bool is_last = nodes[node].generation >= grower->last_generation;
    uint32_t labels_seen = nodes[node].depth + (at != NONE && !is_last);
    bool is_decided = !(caller & GOES_ON) || labels_seen <= nodes[caller / 2].depth + 1;
    Reach end = node * 2 + (at != NONE);
    return (Shortcut){is_decided ? key : 0, end, is_last ? nodes[node].parent * 2 + GOES_ON : end};
}

static inline void step_up(Grower *grower, Level *level, uint32_t label, int64_t weight,
                           int64_t count)
{
    const Level *levels = grower->levels.items, *above = level - 1;
    uint32_t depth = (uint32_t)(level - levels);
    bool is_start = !grower->named || grower->named[label];
    level->start = is_start ? depth : above->start;
    level->caller = above->label == NONE || folds(grower, above, label) ? above->caller : depth - 1;
    level->known = ROOT * 2 + GOES_ON;
    if (level->start == NONE || (!weight && !count))
        return;
    const Level *start = is_start ? level : &levels[level->start];
    if (grower->open_roots && !grower->open_roots[start->label])
        return;

    Reach caller = start->caller == NONE ? ROOT * 2 : levels[start->caller].known;
    uint64_t key = (uint64_t)(start->label + 1) << 32 | caller;
    Shortcut *place =
        &grower->shortcuts[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SHORTCUT_BITS)];
    Shortcut path = *place;
    if (RARELY(path.key != key))
        *place = path = follow_path(grower, level->start, caller, key);
    if (is_start)
        level->known = path.known;
    Node *node = &grower->nodes.items[path.end / 2];
    node->count += is_start ? count : 0;
    node->weights[path.end & GOES_ON] += weight;
}

/* levels[0] stands for no caller, and so does a copy of it for an ancestor that was dropped. */
static bool visit_steps(void *context, const Steps *steps, bool restart)
{
    Grower *grower = context;
    if (restart)
        grower->levels.count = 1;
    for (size_t i = 0; i < steps->size && !grower->failed; i++) {
        size_t depth = (size_t)steps->depth[i] + 1;
        if (depth >= grower->levels.capacity &&
            !vec_reserve(grower->budget, &grower->levels, depth + 1 - grower->levels.count))
            return false;
        while (grower->levels.count < depth)
            grower->levels.items[grower->levels.count++] = grower->levels.items[0];
        grower->levels.count = depth + 1;
        Level *level = &grower->levels.items[depth];
        uint32_t label = level->label = (uint32_t)steps->label[i];
        if (grower->options->bottom_up)
            step_up(grower, level, label, steps->weight[i], steps->count[i]);
        else
            step_down(grower, level, label, steps->weight[i], steps->count[i]);
    }
    return !grower->failed;
}

/* Gives the worker the nodes that were kept, with no weight. */
static bool start_worker(Grower *worker, const Grower *kept)
{
    Budget *budget = kept->budget;
    *worker = (Grower){budget,
                       kept->options,
                       kept->named,
                       .last_generation = SIZE_MAX,
                       .room = kept->room,
                       .open_roots = kept->open_roots};
    Level no_caller = {NONE, kept->named ? NONE : ROOT, false, NONE, NONE};
    if (kept->options->bottom_up &&
        !(worker->shortcuts = mem_zeroed(budget, 1 << SHORTCUT_BITS, sizeof(Shortcut))))
        return false;
    for (size_t i = 0; i < kept->nodes.count; i++) {
        const Node *node = &kept->nodes.items[i];
        if (!vec_push(budget, &worker->nodes,
                      (Node){node->parent, node->label, node->depth, .is_final = node->is_final}))
            return false;
    }
    return vec_extend(budget, &worker->generation_sizes, 1) &&
           vec_push(budget, &worker->levels, no_caller) && index_nodes(worker);
}

static void free_worker(Grower *worker)
{
    vec_free(&worker->nodes);
    vec_free(&worker->generation_sizes);
    vec_free(&worker->levels);
    mem_free(worker->slots);
    mem_free(worker->shortcuts);
}

/* Adds what `other` has weighed. The first `shared` nodes are the same in both. */
static bool absorb(Grower *grower, const Grower *other, size_t shared)
{
    stop_at_generation(grower, other->last_generation);
    Reach *places = mem_zeroed(grower->budget, other->nodes.count, sizeof *places);
    for (uint32_t i = 0; places && i < other->nodes.count && !grower->failed; i++) {
        const Node *from = &other->nodes.items[i];
        Reach above = places[from->parent];
        uint32_t same = i < shared        ? i
                        : above & GOES_ON ? NONE
                                          : child_of(grower, above / 2, from->label);
        places[i] = same == NONE ? above | GOES_ON : same * 2;
        Node *to = &grower->nodes.items[places[i] / 2];
        to->weights[same == NONE ? PRUNED : SELF] += from->weights[SELF];
        to->weights[PRUNED] += from->weights[PRUNED];
        to->count += same != NONE || grower->options->bottom_up ? from->count : 0;
    }
    grower->failed |= !places;
    mem_free(places);
    return !grower->failed;
}

/* Bottom-up, a root that has no children left to weigh keeps its figures, and later passes skip its
 * paths. Each count goes back to what ended at its node. */
static bool close_roots(Grower *kept, size_t label_count)
{
    Node *nodes = kept->nodes.items;
    size_t count = kept->nodes.count;
    bool *open_roots = mem_zeroed(kept->budget, label_count, sizeof *open_roots);
    uint32_t *root_labels = mem_zeroed(kept->budget, count, sizeof *root_labels);
    if (!open_roots || !root_labels)
        return false;
    for (size_t i = 1; i < count; i++) {
        root_labels[i] = nodes[i].parent == ROOT ? nodes[i].label : root_labels[nodes[i].parent];
        open_roots[root_labels[i]] |= !nodes[i].is_final;
        nodes[nodes[i].parent].count -= nodes[i].count;
    }
    for (size_t i = 1; i < count; i++)
        if (open_roots[root_labels[i]])
            nodes[i].weights[SELF] = nodes[i].weights[PRUNED] = nodes[i].count = 0;
    mem_free(kept->open_roots);
    kept->open_roots = open_roots;
    kept->last_generation = SIZE_MAX;
    mem_free(root_labels);
    return true;
}

/* Replaces `kept` with the tree that one more pass grows from it. */
static bool grow(Grower *kept, const TreePaths *paths)
{
    Grower workers[MAX_SCAN_WORKERS];
    size_t count = tree_paths_workers(paths), shared = kept->nodes.count;
    bool keeps_figures = kept->options->bottom_up && kept->nodes.items[ROOT].is_final;
    bool done = !keeps_figures || close_roots(kept, paths->labels.count);
    for (size_t i = 0; done && i < count; i++)
        done = start_worker(&workers[i], kept);
    if (done && !tree_paths_walk(paths, visit_steps, workers, sizeof *workers, count))
        return false;
    done = done && (!keeps_figures || absorb(workers, kept, shared));
    for (size_t i = 1; done && i < count; i++) {
        done = absorb(workers, &workers[i], shared);
        free_worker(&workers[i]);
    }
    if (!done)
        return scope_out_of_memory(paths->scope);
    free_worker(kept);
    *kept = workers[0];

    for (size_t i = kept->nodes.count; i-- > 0;) {
        Node *node = &kept->nodes.items[i];
        node->total += node->weights[SELF] + node->weights[PRUNED];
        if (i == ROOT)
            break;
        kept->nodes.items[node->parent].total += node->total;
        kept->nodes.items[node->parent].count += kept->options->bottom_up ? node->count : 0;
    }
    return true;
}

/* Heaviest first, and of equals the ancestor. */
static int compare_nodes(const void *left, const void *right, void *context)
{
    const Node *nodes = context;
    const Node *a = &nodes[*(const uint32_t *)left], *b = &nodes[*(const uint32_t *)right];
    if (a->total != b->total)
        return ORDER_OF(b->total, a->total);
    if (a->depth != b->depth)
        return ORDER_OF(a->depth, b->depth);
    for (; a != b && a->label == b->label; b = &nodes[b->parent])
        a = &nodes[a->parent];
    return ORDER_OF(a->label, b->label);
}

/* Leaves the heaviest nodes, in that order. Sets `is_done` unless one has children to weigh. */
static bool prune(Grower *grower, bool *is_done)
{
    Node *nodes = grower->nodes.items;
    size_t count = grower->nodes.count, kept_count = 0;
    uint32_t *order = mem_zeroed(grower->budget, count, sizeof *order);
    uint32_t *moved_to = mem_zeroed(grower->budget, count, sizeof *moved_to);
    Node *kept = mem_zeroed(grower->budget, count, sizeof *kept);
    if (!order || !moved_to || !kept)
        return false;
    for (uint32_t i = 0; i < count; i++) {
        order[i] = i;
        moved_to[i] = i == ROOT ? ROOT : NONE;
    }
    qsort_r(order + 1, count - 1, sizeof *order, compare_nodes, nodes);

    double least = grower->options->min_fraction * (double)nodes[ROOT].total;
    *is_done = true;
    for (size_t i = 0; i < count && kept_count <= grower->options->max_nodes; i++) {
        Node node = nodes[order[i]];
        node.parent = moved_to[node.parent];
        if (i != ROOT && (node.generation > grower->last_generation || node.parent == NONE ||
                          (double)node.total < least))
            continue;
        node.is_final |=
            node.generation < grower->last_generation || node.total == node.weights[SELF];
        *is_done &= node.is_final;
        node.weights[PRUNED] = node.total - node.weights[SELF];
        if (i != ROOT)
            kept[node.parent].weights[PRUNED] -= node.total;
        moved_to[order[i]] = (uint32_t)kept_count;
        kept[kept_count++] = node;
    }
    memcpy(nodes, kept, kept_count * sizeof *kept);
    grower->nodes.count = kept_count;
    mem_free(order);
    mem_free(moved_to);
    mem_free(kept);
    return true;
}

/* From heaviest first to depth first. */
static bool lay_out(const Grower *grower, const TreePaths *paths, CallTree *tree)
{
    const Node *nodes = grower->nodes.items;
    size_t count = grower->nodes.count;
    size_t *descendants = mem_zeroed(grower->budget, count, sizeof *descendants);
    size_t *next_place = mem_zeroed(grower->budget, count, sizeof *next_place);
    *tree = (CallTree){.total = nodes[ROOT].total,
                       .pruned = nodes[ROOT].weights[PRUNED],
                       .all_pruned = nodes[ROOT].weights[PRUNED],
                       .profiler_samples = paths->profiler_samples,
                       .threads = paths->threads};
    if (!descendants || !next_place || !vec_extend(grower->budget, &tree->nodes, count - 1))
        return false;
    for (size_t i = count - 1; i > ROOT; i--)
        descendants[nodes[i].parent] += descendants[i] + 1;
    for (size_t i = 1; i < count; i++) {
        const Node *node = &nodes[i];
        size_t place = next_place[node->parent];
        next_place[node->parent] += descendants[i] + 1;
        next_place[i] = place + 1;
        tree->all_pruned += node->weights[PRUNED];
        tree->nodes.items[place] = (TreeNode){&paths->labels.items[node->label],
                                              node->depth - 1,
                                              node->total,
                                              node->weights[SELF],
                                              node->weights[PRUNED],
                                              node->count};
    }
    return true;
}

TreeSource tree_default_source(const Trace *trace)
{
    return !trace_count(trace, TABLE_ZONES) && trace_count(trace, TABLE_SAMPLES) ? TREE_OF_SAMPLES
                                                                                 : TREE_OF_ZONES;
}

bool call_tree_build(const Scope *scope, const TreeOptions *options, CallTree *tree)
{
    TreePaths paths;
    if (!tree_paths_open(scope, options, &paths))
        return false;
    /* Bottom-up, each node should have room for a shortcut too. */
    Grower grower = {
        .budget = scope->budget,
        .options = options,
        .named = paths.named,
        .room = (options->bottom_up ? BOTTOM_UP_ROOM : TOP_DOWN_ROOM) +
                ROOM_PER_KEPT_NODE * options->max_nodes,
    };
    if (!vec_extend(scope->budget, &grower.nodes, 1))
        return scope_out_of_memory(scope);
    for (bool is_done = false; !is_done;) {
        progress_phase(scope->progress, SHARE_OF_A_PASS);
        if (!grow(&grower, &paths))
            return false;
        if (!prune(&grower, &is_done))
            return scope_out_of_memory(scope);
    }
    if (!lay_out(&grower, &paths, tree))
        return scope_out_of_memory(scope);
    return options->source != TREE_OF_SAMPLES || sampled_lines(options, &paths, tree);
}
