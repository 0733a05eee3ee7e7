/* Prints the commonest words under a directory. Each file gets a goroutine, which reads it with
 * ordinary blocking calls: while one waits for the disk, its P runs another.
 *
 * The counts are those of this pipeline, with LC_ALL=C:
 *
 *     find DIR -type f -exec cut -b 1- {} + | tr -cs A-Za-z '\n' | tr A-Z a-z | grep . |
 *         sort | uniq -c | sort -k 1,1nr -k 2 | head -n 20
 */
#include "table.h"

#include <goro.h>

#include <dirent.h>
#include <fcntl.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FILES_AT_ONCE = 16,
    READ_SIZE = 64 * 1024,
    EXIT_USAGE = 2
};

static const char usage[] =
    "usage: wordfreq [-n COUNT] PATH...\n"
    "Prints the COUNT commonest words (default 20) in the files under each PATH.\n"
    "A word is a run of the letters A to Z, in either case. Symbolic links inside\n"
    "a directory are not followed.\n";

typedef struct Job {
    char *path;
    Table *table;
} Job;

/* A goroutine borrows a table for as long as its file is open. So counting takes no lock, and the
 * number of tables bounds the number of descriptors. */
static goro_chan *free_tables;
static atomic_size_t files_read;
static atomic_bool failed;
static bool on_terminal;

static const char *erase_progress(void)
{
    return on_terminal ? "\r\033[K" : "";
}

static void note(const char *path, const char *message)
{
    (void)fprintf(stderr, "%swordfreq: %s: %s\n", erase_progress(), path, message);
}

static void fail(const char *path, int error)
{
    note(path, strerror(error));
    failed = true;
}

/* Counts the words that end within text, and returns where the unfinished last one starts. */
static size_t count_words(Table *table, char *text, size_t size)
{
    size_t start = 0;
    for (size_t i = 0; i < size; i++) {
        char lower = (char)(text[i] | ('a' - 'A'));
        if (lower >= 'a' && lower <= 'z') {
            text[i] = lower;
            continue;
        }
        if (i > start)
            table_add(table, text + start, i - start, 1);
        start = i + 1;
    }
    return start;
}

/* Says, once for each kind, that some text may be counted otherwise than its reader would. */
static void note_foreign_bytes(const char *path, const char *text, size_t size)
{
    static atomic_bool saw_binary, saw_non_ascii;
    if (memchr(text, '\0', size)) {
        if (!atomic_exchange(&saw_binary, true))
            note(path, "binary or UTF-16; this and others like it are read as ASCII");
        return;
    }
    for (size_t i = 0; i < size && !saw_non_ascii; i++) {
        if ((unsigned char)text[i] > 127 && !atomic_exchange(&saw_non_ascii, true))
            note(path, "not all ASCII; here and elsewhere, any letter but A to Z ends a word");
    }
}

static void count_descriptor(const Job *job, int fd)
{
    size_t capacity = READ_SIZE;
    char *text = or_exit(malloc(capacity));
    size_t size = 0;
    ssize_t got;
    while ((got = read(fd, text + size, capacity - size)) > 0) {
        note_foreign_bytes(job->path, text + size, (size_t)got);
        size += (size_t)got;
        size_t counted = count_words(job->table, text, size);
        size -= counted;
        memmove(text, text + counted, size);
        if (size == capacity) {
            capacity *= 2;
            text = or_exit(realloc(text, capacity));
        }
    }
    if (got < 0)
        fail(job->path, errno);
    else
        files_read++;
    if (size > 0)
        table_add(job->table, text, size, 1);
    free(text);
}

static void count_file(void *arg)
{
    Job *job = arg;
    int fd = open(job->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        fail(job->path, errno);
    } else {
        count_descriptor(job, fd);
        close(fd);
    }
    free(job->path);
    goro_chan_send(free_tables, &job->table);
}

static void start_file(const char *path)
{
    Job job = {.path = or_exit(strdup(path))};
    goro_chan_recv(free_tables, &job.table);
    int error = goro_spawn(count_file, &job, &(goro_attr){.arg_size = sizeof job, .name = path});
    if (error)
        count_file(&job); /* no room for a goroutine: do its work here */
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Follows a link, or reads a pipe, only if the user named it: a link found in a directory could
 * form a loop, and a pipe or device might never end. */
static void walk(const char *path, bool named)
{
    struct stat info;
    if ((named ? stat(path, &info) : lstat(path, &info)) < 0) {
        fail(path, errno);
    } else if (S_ISDIR(info.st_mode)) {
        struct dirent **children = NULL;
        int count = scandir(path, &children, is_child, NULL);
        if (count < 0)
            fail(path, errno);
        const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
        for (int i = 0; i < count; i++) {
            char *child;
            int length = asprintf(&child, "%s%s%s", path, slash, children[i]->d_name);
            walk(or_exit(length < 0 ? NULL : child), false);
            free(child);
            free(children[i]);
        }
        free((void *)children);
    } else if (S_ISREG(info.st_mode) || named) {
        start_file(path);
    } else if (!S_ISLNK(info.st_mode)) {
        note(path, "not a regular file; skipped");
    }
}

static void *show_progress(void *unused)
{
    do
        (void)fprintf(stderr, "\r%zu files", atomic_load(&files_read));
    while (goro_sleep(100 * GORO_MS) == 0);
    (void)fputs(erase_progress(), stderr);
    return unused;
}

/* Runs on the plain main thread, where a wait on a channel simply blocks. */
static Table count_paths(char **paths)
{
    Table tables[FILES_AT_ONCE] = {0};
    free_tables = or_exit(goro_chan_new(sizeof(Table *), FILES_AT_ONCE));
    for (Table *table = tables; table < tables + FILES_AT_ONCE; table++)
        goro_chan_send(free_tables, &table);

    goro_task *progress = NULL;
    if (on_terminal)
        goro_task_start(&progress, show_progress, NULL);

    for (; *paths; paths++)
        walk(*paths, true);

    /* Once every table is back, every file is done. */
    Table total = {0};
    for (int i = 0; i < FILES_AT_ONCE; i++) {
        Table *table;
        goro_chan_recv(free_tables, &table);
        table_merge(&total, table);
    }
    goro_task_cancel(progress);
    goro_task_join(progress);
    goro_chan_unref(free_tables);
    return total;
}

static void print_summary(size_t distinct_words, int64_t elapsed)
{
    size_t files = files_read;
    double seconds = (double)elapsed / (double)GORO_SEC;
    goro_stats stats;
    goro_read_stats(&stats, sizeof stats);
    (void)fprintf(stderr,
                  "\n%zu files, %zu distinct words in %.2f s: %.0f files a second\n"
                  "%" PRIu64 " Ps, %" PRIu64 " threads, %" PRIu64 " steals, %" PRIu64
                  " hand-offs, %" PRIu64 " preemptions\n",
                  files, distinct_words, seconds, (double)files / seconds, stats.procs,
                  stats.threads, stats.steals, stats.handoffs, stats.preemptions);
}

/* Returns how many words to print, and leaves optind at the first path. */
static size_t parse_options(int argc, char **argv)
{
    static const struct option options[] = {{"help", no_argument, NULL, 'h'}, {0}};
    long count = 20;
    int option;
    while ((option = getopt_long(argc, argv, "hn:", options, NULL)) == 'n') {
        char *end;
        count = strtol(optarg, &end, 10);
        if (end == optarg || *end || count < 0) {
            (void)fprintf(stderr, "wordfreq: -n needs a whole number, not \"%s\"\n", optarg);
            exit(EXIT_USAGE);
        }
    }
    if (option != -1 || optind == argc) {
        (void)fputs(usage, option == 'h' ? stdout : stderr);
        exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
    }
    return (size_t)count;
}

int main(int argc, char **argv)
{
    size_t wanted = parse_options(argc, argv);
    on_terminal = isatty(STDERR_FILENO);

    int64_t start = goro_now();
    Table total = count_paths(argv + optind);
    int64_t elapsed = goro_now() - start;

    table_sort(&total);
    for (size_t i = 0; i < wanted && i < total.size; i++)
        printf("%7" PRIu64 " %s\n", total.entries[i].count, total.entries[i].word);
    if (fflush(stdout) != 0 || ferror(stdout))
        fail("standard output", errno);
    print_summary(total.size, elapsed);
    table_free(&total);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
