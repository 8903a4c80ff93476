/*
 * A B+tree on a durable file. It has no log, no recovery and no checkpoint of its own.
 *
 * Page 0 is always the root, and never a leaf. Pages are locked from the root down, a child before
 * its parent is let go, so nobody deadlocks. A split commits its three pages by one bp_put_all().
 * Nodes never merge, so a node's lowest possible key never changes.
 *
 * An inner node is sorted. A leaf is a small hash table, so that an insert changes 16 bytes and
 * moves no others: the pool saves and logs only what changes. A scan pays by sorting each leaf.
 */
#include "btree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define MAGIC UINT64_C(0x3165657274627062)
#define ROOT 0
#define FREE 0	  /* The key of an unused entry in a leaf. */
#define WINDOW 32 /* A key is in one of so many entries of its leaf, from where it hashes to. */
#define BATCH 64  /* bt_get_many() takes so many keys down the tree together. */

struct entry {
	uint64_t key;	/* In an inner node, the lowest that the child may have. */
	uint64_t value; /* In an inner node, the child's page. */
};

struct node {
	uint64_t magic;
	uint64_t page_size;
	uint64_t last;	/* The highest key that belongs here. */
	uint32_t level; /* A leaf's is 0. */
	uint32_t count; /* Only inner nodes keep it. */
	struct entry entries[];
};

static struct node *node_of(const bp_page *page)
{
	return page->data;
}

static int compare_entries(const void *left, const void *right)
{
	uint64_t a = ((const struct entry *)left)->key;
	uint64_t b = ((const struct entry *)right)->key;

	return (a > b) - (a < b);
}

/* Returns the index of the inner node's entry that leads to the key. */
static size_t child_index(const struct node *node, uint64_t key)
{
	size_t low = 0;

	for (size_t count = node->count; count > 1; count -= count / 2)
		low += node->entries[low + count / 2].key <= key ? count / 2 : 0;
	return low;
}

static uint64_t child_number(const struct node *node, uint64_t key)
{
	return node->entries[child_index(node, key)].value;
}

/* Returns the key's entry in the leaf, or else a free one that it may take, or else NULL. */
static struct entry *find_entry(const struct btree *tree, struct node *leaf, uint64_t key)
{
	uint64_t hash = (key ^ key >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
	struct entry *window = &leaf->entries[hash * (tree->capacity - WINDOW + 1) >> 32];
	struct entry *unused = NULL;

	for (struct entry *entry = window; entry < window + WINDOW; entry++) {
		if (entry->key == key)
			return entry;
		if (entry->key == FREE && !unused)
			unused = entry;
	}
	return unused;
}

static int read_entry(const struct btree *tree, struct node *leaf, uint64_t key, uint64_t *value)
{
	const struct entry *entry = find_entry(tree, leaf, key);

	if (!entry || entry->key != key)
		return 0;
	*value = entry->value;
	return 1;
}

/* Copies out a leaf's entries from `first` to `last`, and returns how many. */
static size_t collect(const struct btree *tree, const struct node *leaf, uint64_t first,
		      uint64_t last, struct entry *found)
{
	size_t count = 0;

	for (const struct entry *entry = leaf->entries; entry < leaf->entries + tree->capacity;
	     entry++)
		if (entry->key != FREE && entry->key >= first && entry->key <= last)
			found[count++] = *entry;
	return count;
}

/*
 * Gets a node that is below the level `above`. The checks keep a damaged file from leading us out
 * of a page, or in a circle.
 */
static int get_node(struct btree *tree, uint64_t number, uint32_t above, unsigned mode,
		    bp_page *page)
{
	int err = bp_get(tree->file, number, mode, page);

	if (err < 0)
		return err;

	const struct node *node = node_of(page);

	if (node->magic == MAGIC && node->page_size == tree->page_size && node->level < above &&
	    node->count <= tree->capacity && (number != ROOT || node->level > 0))
		return 0;
	bp_undo(page);
	return -EUCLEAN;
}

static int get_child(struct btree *tree, const bp_page *parent, uint64_t key, unsigned mode,
		     bp_page *child)
{
	const struct node *node = node_of(parent);
	int err = get_node(tree, child_number(node, key), node->level, mode, child);

	if (err < 0 || (node_of(child)->level == node->level - 1 && node_of(child)->last >= key))
		return err;
	bp_undo(child);
	return -EUCLEAN;
}

/* Holds the key's leaf in `mode`. The nodes on the way are only read. */
static int get_leaf(struct btree *tree, uint64_t key, unsigned mode, bp_page *page)
{
	int err = key == FREE ? -EDOM : get_node(tree, ROOT, UINT32_MAX, BP_READ, page);

	while (err == 0 && node_of(page)->level > 0) {
		bp_page parent = *page;

		err = get_child(tree, &parent, key, node_of(&parent)->level == 1 ? mode : BP_READ,
				page);
		bp_put(&parent);
	}
	return err;
}

/* Changes one entry of a leaf that is held by BP_EDIT, and lets go of the leaf. */
static int commit_entry(bp_page *leaf, struct entry *entry, struct entry contents)
{
	int err = bp_edit(leaf, (size_t)((char *)entry - (char *)leaf->data), sizeof(*entry));

	if (err < 0) {
		bp_undo(leaf);
		return err;
	}
	*entry = contents;
	return bp_put(leaf);
}

/* Moves the upper half of a leaf to an empty one. Returns the lowest key that moved. */
static uint64_t divide_leaf(const struct btree *tree, struct node *left, struct node *right)
{
	/* The empty leaf serves as scratch space for finding the median. */
	size_t count = collect(tree, left, 0, UINT64_MAX, right->entries);

	qsort(right->entries, count, sizeof(struct entry), compare_entries);

	uint64_t middle = right->entries[count / 2].key;

	memset(right->entries, 0, count * sizeof(struct entry));
	/* Each entry keeps its index, and so stays in its window. */
	for (size_t i = 0; i < tree->capacity; i++)
		if (left->entries[i].key >= middle) {
			right->entries[i] = left->entries[i];
			left->entries[i].key = FREE;
		}
	return middle;
}

static uint64_t divide_inner(struct node *left, struct node *right)
{
	right->count = left->count / 2;
	left->count -= right->count;
	memcpy(right->entries, &left->entries[left->count], right->count * sizeof(struct entry));
	return right->entries[0].key;
}

static void add_child(struct node *parent, uint64_t key, uint64_t number)
{
	size_t index = child_index(parent, key) + 1;

	memmove(&parent->entries[index + 1], &parent->entries[index],
		(parent->count - index) * sizeof(struct entry));
	parent->entries[index] = (struct entry){key, number};
	parent->count++;
}

/*
 * Splits a child whose parent has room, and lets go of both. A death before the commit undoes it
 * all, and leaves only an unused page of zeros.
 */
static int split_child(struct btree *tree, bp_page *parent, bp_page *child)
{
	bp_page sibling;
	bp_page *const pages[] = {parent, child, &sibling};
	int err = bp_edit(parent, 0, tree->page_size);

	if (err == 0)
		err = bp_edit(child, 0, tree->page_size);
	if (err == 0)
		err = bp_append(tree->file, &sibling);
	if (err != 0) {
		bp_undo_all(pages, 2);
		return err;
	}

	struct node *left = node_of(child);
	struct node *right = node_of(&sibling);

	*right = *left;

	uint64_t middle = left->level ? divide_inner(left, right) : divide_leaf(tree, left, right);

	left->last = middle - 1;
	add_child(node_of(parent), middle, sibling.number);
	return bp_put_all(pages, 3);
}

/* Moves a full root's entries to its new only child, splits that, and lets go of the root. */
static int split_root(struct btree *tree, bp_page *root)
{
	struct node *node = node_of(root);
	bp_page child;
	int err = bp_edit(root, 0, tree->page_size);

	if (err == 0)
		err = bp_append(tree->file, &child);
	if (err != 0) {
		bp_undo(root);
		return err;
	}
	memcpy(child.data, node, tree->page_size);
	node->level++;
	node->count = 1;
	node->entries[0].value = child.number;
	return split_child(tree, root, &child);
}

static bool is_full(const struct btree *tree, struct node *node, uint64_t key)
{
	return node->level ? node->count == tree->capacity : !find_entry(tree, node, key);
}

/*
 * Splits the highest full node on the way to the key, unless another process has just done so.
 * BP_EDIT locks the nodes on the way without saving them or making them dirty.
 */
static int make_room(struct btree *tree, uint64_t key)
{
	bp_page page;
	int err = get_node(tree, ROOT, UINT32_MAX, BP_EDIT, &page);

	if (err == 0 && is_full(tree, node_of(&page), key))
		return split_root(tree, &page);
	while (err == 0 && node_of(&page)->level > 0) {
		bp_page parent = page;

		err = get_child(tree, &parent, key, BP_EDIT, &page);
		if (err == 0 && is_full(tree, node_of(&page), key))
			return split_child(tree, &parent, &page);
		bp_undo(&parent);
	}
	return err < 0 ? err : bp_undo(&page);
}

int bt_put(struct btree *tree, uint64_t key, uint64_t value)
{
	bp_page leaf;
	int err;

	while ((err = get_leaf(tree, key, BP_EDIT, &leaf)) == 0) {
		struct entry *entry = find_entry(tree, node_of(&leaf), key);

		if (entry)
			return commit_entry(&leaf, entry, (struct entry){key, value});
		bp_undo(&leaf);
		err = make_room(tree, key);
		if (err < 0)
			break;
	}
	return err;
}

int bt_get(struct btree *tree, uint64_t key, uint64_t *value)
{
	bp_page leaf;
	int result = get_leaf(tree, key, BP_READ, &leaf);

	if (result < 0)
		return result;
	result = read_entry(tree, node_of(&leaf), key, value);
	bp_put(&leaf);
	return result;
}

int bt_delete(struct btree *tree, uint64_t key)
{
	bp_page leaf;
	int err = get_leaf(tree, key, BP_EDIT, &leaf);

	if (err < 0)
		return err;

	struct entry *entry = find_entry(tree, node_of(&leaf), key);

	if (!entry || entry->key != key)
		return bp_undo(&leaf);
	err = commit_entry(&leaf, entry, (struct entry){FREE, 0});
	return err < 0 ? err : 1;
}

/*
 * Takes a lookup down one level. Returns 1 with the next node in `number` and this one's level in
 * `above`, or 0 with the answer.
 */
static int step_down(struct btree *tree, struct bt_lookup *lookup, uint64_t *number,
		     uint32_t *above)
{
	bp_page page;
	int result = lookup->key == FREE ? -EDOM : get_node(tree, *number, *above, BP_READ, &page);

	if (result < 0)
		return result;

	struct node *node = node_of(&page);
	/* The parent is no longer held, so a split may have moved the key to a sibling. */
	bool moved = lookup->key > node->last;

	if (!moved && node->level > 0) {
		*number = child_number(node, lookup->key);
		*above = node->level;
		bp_put(&page);
		return 1;
	}
	if (!moved)
		result = read_entry(tree, node, lookup->key, &lookup->value);
	bp_put(&page);
	if (moved)
		result = bt_get(tree, lookup->key, &lookup->value);
	lookup->found = result > 0;
	return result < 0 ? result : 0;
}

static int get_batch(struct btree *tree, struct bt_lookup *lookups, size_t count)
{
	struct bt_lookup *pending[BATCH];
	uint64_t numbers[BATCH];
	uint32_t above[BATCH];

	for (size_t i = 0; i < count; i++) {
		pending[i] = &lookups[i];
		numbers[i] = ROOT;
		above[i] = UINT32_MAX;
	}
	while (count > 0) {
		size_t kept = 0;

		/* This is only a hint: a page that cannot be read fails its get below. */
		(void)bp_prefetch_pages(tree->file, numbers, count);
		for (size_t i = 0; i < count; i++) {
			int result = step_down(tree, pending[i], &numbers[i], &above[i]);

			if (result < 0)
				return result;
			pending[kept] = pending[i];
			numbers[kept] = numbers[i];
			above[kept] = above[i];
			kept += (size_t)result;
		}
		count = kept;
	}
	return 0;
}

int bt_get_many(struct btree *tree, struct bt_lookup *lookups, size_t count)
{
	int err = 0;

	for (size_t done = 0; done < count && err == 0; done += BATCH)
		err = get_batch(tree, lookups + done, count - done < BATCH ? count - done : BATCH);
	return err;
}

int bt_scan(struct btree *tree, uint64_t first, uint64_t last, bt_visitor *visit, void *arg)
{
	struct entry *found = malloc(tree->capacity * sizeof(*found));
	int result = found ? 0 : -ENOMEM;

	for (uint64_t key = first == FREE ? 1 : first; result == 0 && key != FREE && key <= last;) {
		bp_page leaf;

		result = get_leaf(tree, key, BP_READ, &leaf);
		if (result < 0)
			break;

		size_t count = collect(tree, node_of(&leaf), key, last, found);

		key = node_of(&leaf)->last + 1; /* After the last leaf, this wraps to FREE. */
		bp_put(&leaf);
		qsort(found, count, sizeof(*found), compare_entries);
		for (size_t i = 0; i < count && result == 0; i++)
			result = visit(found[i].key, found[i].value, arg);
	}
	free(found);
	return result;
}

/* Gives a new file a root and one leaf. The root's lock settles which process does that. */
static int format(struct btree *tree)
{
	size_t new_size = 2 * tree->page_size;
	bp_page root;
	bp_page leaf;
	int err = bp_size(tree->file) == 0 ? bp_extend(tree->file, new_size) : 0;

	if (err == 0)
		err = bp_get(tree->file, ROOT, BP_EDIT, &root);
	if (err != 0)
		return err;

	const char *bytes = root.data;

	if (bp_size(tree->file) != (int64_t)new_size || bytes[0] != 0 ||
	    memcmp(bytes, bytes + 1, tree->page_size - 1) != 0)
		return bp_undo(&root);
	err = bp_edit(&root, 0, tree->page_size);
	if (err == 0)
		err = bp_get(tree->file, ROOT + 1, BP_WRITE, &leaf);
	if (err != 0) {
		bp_undo(&root);
		return err;
	}
	*node_of(&leaf) = (struct node){MAGIC, tree->page_size, UINT64_MAX, .level = 0};
	*node_of(&root) = (struct node){MAGIC, tree->page_size, UINT64_MAX, .level = 1, .count = 1};
	node_of(&root)->entries[0].value = leaf.number;
	return bp_put_all((bp_page *const[]){&root, &leaf}, 2);
}

int bt_open(struct btree *tree, bp_pool *pool, const char *path)
{
	tree->page_size = bp_page_size(pool);
	tree->capacity = (tree->page_size - sizeof(struct node)) / sizeof(struct entry);

	/* After a power cut, this open recovers. */
	int err = bp_open(pool, path, BP_RDWR | BP_CREATE | BP_DURABLE, &tree->file);

	if (err == 0 && (err = format(tree)) < 0)
		bp_close(tree->file);
	return err;
}

int bt_close(struct btree *tree)
{
	return bp_close(tree->file);
}

int bt_sync(struct btree *tree)
{
	return bp_sync(tree->file);
}
