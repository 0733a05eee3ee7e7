#include "os/child.h"

#include "os/own_fd.h"
#include "os/sanitizer/sanitizer_api.h"
#include "os/syscall.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    CALL_PIDFD_OPEN = 434 /* on every architecture */
};

static int copy_from(int fd, int lowest)
{
    return (int)os_syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, lowest);
}

static int move_above_stdio(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = copy_from(fd, STDERR_FILENO + 1);
    os_syscall(SYS_close, fd);
    return moved;
}

/* A source among the child's numbers could be overwritten before its turn, so it goes by way of a
 * copy above them, which is left in *copy. Returns 0 or a positive errno, as posix_spawn does. */
static int add_descriptor(posix_spawn_file_actions_t *actions, const ChildPlan *plan, int target,
                          int *copy)
{
    int source = plan->sources[target];
    if (source == CHILD_FD_INHERITED)
        return 0;
    if (source == CHILD_FD_NULL)
        return posix_spawn_file_actions_addopen(actions, target, "/dev/null",
                                                target == STDIN_FILENO ? O_RDONLY : O_WRONLY, 0);
    if (source == CHILD_FD_OUTPUT)
        source = STDOUT_FILENO;
    else if (source < plan->source_count)
        source = *copy = copy_from(source, plan->source_count);
    return source < 0 ? -source : posix_spawn_file_actions_adddup2(actions, source, target);
}

static int add_directory(posix_spawn_file_actions_t *actions, const char *path)
{
#if defined(__GLIBC__) && __GLIBC__ == 2 && __GLIBC_MINOR__ < 29
    (void)actions;
    (void)path;
    return ENOSYS;
#else
    return posix_spawn_file_actions_addchdir_np(actions, path);
#endif
}

static int spawn(const ChildPlan *plan, const posix_spawn_file_actions_t *actions, pid_t *pid)
{
    posix_spawnattr_t attributes;
    int error = posix_spawnattr_init(&attributes);
    if (error)
        return error;
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigaddset(&signals, SIGPIPE); /* servers ignore it, and `yes | head` needs it */
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, (short)(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                                  (plan->own_group ? POSIX_SPAWN_SETPGROUP : 0)));
    error = posix_spawnp(pid, plan->path, actions, &attributes, (char *const *)plan->argv,
                         plan->env ? (char *const *)plan->env : environ);
    posix_spawnattr_destroy(&attributes);
    return error;
}

static int spawn_with_copies(const ChildPlan *plan, int *copies)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return -error;
    for (int target = 0; target < plan->source_count && !error; target++)
        error = add_descriptor(&actions, plan, target, &copies[target]);
    if (!error && plan->dir)
        error = add_directory(&actions, plan->dir);
    pid_t pid = 0;
    if (!error)
        error = spawn(plan, &actions, &pid);
    posix_spawn_file_actions_destroy(&actions);
    return error ? -error : pid;
}

int os_child_start(const ChildPlan *plan)
{
    int saved_errno = errno;
    int *copies = calloc((size_t)plan->source_count, sizeof *copies); /* no copy is 0 */
    int result = copies ? spawn_with_copies(plan, copies) : -ENOMEM;
    for (int i = 0; copies && i < plan->source_count; i++) {
        if (copies[i] > 0)
            os_syscall(SYS_close, copies[i]);
    }
    free(copies);
    errno = saved_errno;
    return result;
}

int os_child_pipe(int ends[2])
{
    int made[2] = {0};
    int error = (int)os_syscall(SYS_pipe2, made, O_CLOEXEC);
    if (error)
        return error;
    for (int i = 0; i < 2; i++)
        ends[i] = move_above_stdio(made[i]);
    if (ends[0] >= 0 && ends[1] >= 0)
        return 0;
    os_syscall(SYS_close, ends[ends[0] < 0]);
    return ends[ends[0] >= 0];
}

int os_child_watch(int pid)
{
    /* Valgrind would warn of the call. */
    return under_valgrind() ? -ENOSYS : os_own_fd_move_aside((int)os_syscall(CALL_PIDFD_OPEN, pid));
}

int os_child_has_ended(int pid)
{
    siginfo_t info = {0};
    int error = (int)os_syscall(SYS_waitid, P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT);
    return error ? error : info.si_pid != 0;
}

int os_child_reap(int pid)
{
    int status = 0;
    return os_syscall(SYS_wait4, pid, &status, WNOHANG) == pid ? status : -ECHILD;
}

int os_child_signal(int pid, bool whole_group, int number)
{
    return (int)os_syscall(SYS_kill, whole_group ? -pid : pid, number);
}
