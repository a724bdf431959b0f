/* A trace can hold millions of distinct paths, of which a reply shows a few. So a pass over the
 * paths grows the tree only as many levels as fit in a fixed number of nodes, and then keeps the
 * heaviest. If that cut the tree short below a node that was kept, another pass grows it from
 * there. No child outweighs its parent, so nothing that was dropped could have been kept. */
#include "analysis/call_tree.h"

#include "analysis/tree_paths.h"

enum { ROOT = 0, TOP_DOWN_ROOM = 1 << 14, BOTTOM_UP_ROOM = 1 << 13, ROOM_PER_KEPT_NODE = 8 };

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

/* Where the walk stands at one depth. */
typedef struct {
    uint32_t label;
    uint32_t node;   /* top-down: the deepest node on the path, or NONE outside the tree */
    bool is_beyond;  /* top-down: the path goes on below `node` */
    uint32_t caller; /* bottom-up: the depth of the next on the path, or NONE */
    uint32_t start;  /* bottom-up: the depth at which the path starts, or NONE */
} Level;

typedef struct {
    Budget *budget;
    const TreeOptions *options;
    const bool *named;
    VEC(Node) nodes;
    uint32_t *slots; /* open addressing: nodes by parent and label. ROOT marks a free slot */
    unsigned slot_bits;
    VEC(size_t) generation_sizes;
    size_t last_generation, new_nodes, room;
    VEC(Level) levels;
    bool failed;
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

    /* The nodes of a generation that is given up stay, only to pass their weight upwards. */
    grower->generation_sizes.items[node.generation]++;
    grower->new_nodes++;
    while (grower->new_nodes > grower->room && grower->generation_sizes.count > 2) {
        grower->new_nodes -= grower->generation_sizes.items[--grower->generation_sizes.count];
        grower->last_generation = grower->generation_sizes.count - 1;
    }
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

static inline void step_up(Grower *grower, Level *level, uint32_t label, int64_t weight,
                           int64_t count)
{
    const Level *levels = grower->levels.items, *above = level - 1;
    uint32_t depth = (uint32_t)(level - levels);
    bool is_start = !grower->named || grower->named[label];
    level->start = is_start ? depth : above->start;
    level->caller = above->label == NONE || folds(grower, above, label) ? above->caller : depth - 1;
    if (level->start == NONE || (!weight && !count))
        return;

    uint32_t node = ROOT, at = level->start;
    for (; at != NONE; at = levels[at].caller) {
        uint32_t child = child_of(grower, node, levels[at].label);
        if (child == NONE)
            break;
        node = child;
        grower->nodes.items[node].count += is_start ? count : 0;
    }
    grower->nodes.items[node].weights[at != NONE] += weight;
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

static bool grow(Grower *grower, const TreePaths *paths)
{
    for (size_t i = 0; i < grower->nodes.count; i++) {
        Node *node = &grower->nodes.items[i];
        *node = (Node){node->parent, node->label, node->depth, .is_final = node->is_final};
    }
    grower->generation_sizes.count = 1;
    grower->last_generation = SIZE_MAX;
    grower->new_nodes = 0;
    if (!index_nodes(grower))
        return scope_out_of_memory(paths->scope);
    if (!tree_paths_walk(paths, visit_steps, grower))
        return false;
    for (size_t i = grower->nodes.count; i-- > 0;) {
        Node *node = &grower->nodes.items[i];
        node->total += node->weights[SELF] + node->weights[PRUNED];
        if (i != ROOT)
            grower->nodes.items[node->parent].total += node->total;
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
    return a->depth != b->depth ? ORDER_OF(a->depth, b->depth) : ORDER_OF(a, b);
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
    /* Bottom-up, each zone walks down the whole tree, so fewer levels are much faster. */
    Grower grower = {
        .budget = scope->budget,
        .options = options,
        .named = paths.named,
        .room = (options->bottom_up ? BOTTOM_UP_ROOM : TOP_DOWN_ROOM) +
                ROOM_PER_KEPT_NODE * options->max_nodes,
    };
    Level no_caller = {NONE, paths.named ? NONE : ROOT, false, NONE, NONE};
    if (!vec_extend(scope->budget, &grower.nodes, 1) ||
        !vec_extend(scope->budget, &grower.generation_sizes, 1) ||
        !vec_push(scope->budget, &grower.levels, no_caller))
        return scope_out_of_memory(scope);
    for (bool is_done = false; !is_done;) {
        progress_phase(scope->progress, SHARE_OF_A_PASS);
        if (!grow(&grower, &paths))
            return false;
        if (!prune(&grower, &is_done))
            return scope_out_of_memory(scope);
    }
    return lay_out(&grower, &paths, tree) || scope_out_of_memory(scope);
}
