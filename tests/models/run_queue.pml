/* `next` and one ring of a P's run queue: core/run_queue.[ch], under queue_put_in, queue_put_first,
 * queue_overflow and pick_next of sched/procs/. The owner makes any sequence of calls, while thieves
 * do what steal_half and steal_neglected do. Each goroutine must come out once, with what its queuer
 * wrote to it. */
#include "memory.pml"

#define OWNER 1

#define NEXT 0
#define HEAD 1
#define TAIL 2
#define SLOT(index) (3 + (index) % size)
#define RECORD(g) (6 + (g)) /* goroutines count from 1 */
/* Stands for the slot as plain data. A read that a CAS makes good must happen before the slot's
 * next write, or a CPU that reorders the read after the CAS could see that write. */
#define SLOT_USE(index) (13 + (index) % size)
#define GOROUTINES 6

/* Four bits each for the index and for the count of moves. */
#define INDEX(head) ((head) >> 4)
#define HEAD_STEP 16
#define DISTANCE(from, to) (((to) - (from)) & 15)
#define IS_NEGATIVE(distance) ((distance) >= 8)

byte size, thieves_left;
bool queued[GOROUTINES + 1], stolen[GOROUTINES + 1];

#define use_slot(index) touch(SLOT_USE(index), "a slot")
#define use_record(which) touch(RECORD(which), "a goroutine")

/* A thief keeps what it takes. The owner may queue it again. */
inline receive(taken) {
    check(taken, "an empty slot was taken");
    check(queued[taken] && !stolen[taken], "a goroutine was taken twice");
    use_record(taken);
    if
    :: _pid == OWNER -> queued[taken] = false
    :: else -> stolen[taken] = true
    fi;
    taken = 0
}

inline ring_grab() {
    do
    :: load(head, HEAD, ORDER(ACQUIRE, grab_head_acquire));
       load(tail, TAIL, ORDER(ACQUIRE, grab_tail_acquire));
       count = DISTANCE(INDEX(head), tail);
       tail = 0;
       if
       :: count == 0 || (IS_NEGATIVE(count) && !WITHOUT(grab_negative_check)) -> count = 0; break
       :: count > size && !IS_NEGATIVE(count) && !WITHOUT(grab_length_check) -> skip
       :: else ->
           count = count - count / 2;
           check(count <= size / 2, "the batch overflowed");
           do
           :: i < count -> load(batch[i], SLOT(INDEX(head) + i), RELAXED); i++
           :: else -> break
           od;
           i = 0;
           step;
           /* In the CAS's own step, and only if that will succeed. */
           c_code { now.a_value = memory_value(now.memory, HEAD, 0); };
           ok = (a_value == head);
           a_value = 0;
           do
           :: ok && i < count -> use_slot(INDEX(head) + i); i++
           :: else -> break
           od;
           i = 0;
           if
           :: ok ->
               update_now(a_value, HEAD, head + count * HEAD_STEP, ORDER(RELEASE, grab_release));
               break
           :: else -> batch[0] = 0; batch[1] = 0 /* all that a failed CAS reads is dropped */
           fi
       fi;
       head = 0; count = 0
    od;
    head = 0; ok = false;
    do
    :: i < count -> receive(batch[i]); i++
    :: else -> break
    od;
    i = 0; count = 0
}

inline run_queue_steal_next() {
    load(g, NEXT, RELAXED);
    when(g)
        compare_exchange(ok, NEXT, g, 0, ORDER(ACQUIRE, steal_next_acquire), RELAXED);
        when(ok) receive(g) fi
    fi;
    g = 0; ok = false
}

/* Leaves in g the goroutine that g displaces. */
inline run_queue_set_next() {
    load(other, NEXT, RELAXED);
    if
    :: other && !WITHOUT(set_next_exchange) ->
        update(other, NEXT, g, ORDER(RELEASE, set_next_exchange_release))
    :: else -> store(NEXT, g, ORDER(RELEASE, set_next_store_release))
    fi;
    g = other; other = 0
}

inline run_queue_take_next() {
    load(g, NEXT, RELAXED);
    if
    :: g && WITHOUT(take_next_exchange) -> store(NEXT, 0, RELAXED)
    :: g && !WITHOUT(take_next_exchange) -> update(g, NEXT, 0, RELAXED)
    :: else
    fi
}

/* The owner alone writes the tail and the slots, so it reads its own copies. */
inline write_slot(position) {
    store(SLOT(position), g, RELAXED);
    use_slot(position);
    own_slots[(position) % size] = g
}

/* Clears g unless the ring is full. */
inline ring_push() {
    load(head, HEAD, ORDER(ACQUIRE, push_acquire));
    when(DISTANCE(INDEX(head), own_tail) < size)
        head = 0;
        write_slot(own_tail);
        g = 0;
        own_tail++;
        store(TAIL, own_tail, ORDER(RELEASE, push_release))
    fi;
    head = 0
}

#define FRONT ((INDEX(head) - 1) & 15)
#define MOVES (WITHOUT(front_move_count) -> head : head + 1)

/* Clears g unless the ring is full. */
inline ring_push_front() {
    load(head, HEAD, ORDER(ACQUIRE, front_acquire));
    do
    :: DISTANCE(FRONT, own_tail) > size -> break
    :: else ->
        write_slot(FRONT);
        compare_exchange(ok, HEAD, head, FRONT * HEAD_STEP + (MOVES & 15),
                         (WITHOUT(front_release) -> ACQUIRE : ACQ_REL),
                         ORDER(ACQUIRE, front_retry_acquire));
        when(ok) g = 0; break fi
    od;
    head = 0; ok = false
}

inline ring_pop() {
    load(head, HEAD, RELAXED);
    do
    :: INDEX(head) == own_tail -> g = 0; break
    :: else ->
        g = own_slots[INDEX(head) % size];
        compare_exchange(ok, HEAD, head, head + HEAD_STEP, RELAXED, RELAXED);
        when(ok) break fi
    od;
    head = 0; ok = false
}

inline queue_put_in() {
    ring_push();
    when(g) /* queue_overflow, from its second grab on */
        ring_grab();
        ring_push();
        check(!g, "the ring was full after a spill")
    fi
}

inline pick_next() {
    run_queue_take_next();
    when(!g) ring_pop() fi
}

inline make_goroutine() {
    g = 1;
    do
    :: queued[g] -> g++
    :: else -> break
    od;
    queued[g] = true;
    use_record(g)
}

#define GRAB_LOCALS byte g, head, tail, count, i, batch[2]; bool ok

/* It begins with `pushes` calls of queue_put_in, and then makes `calls` of any kind. */
proctype owner(byte pushes, calls) {
    GRAB_LOCALS;
    byte other, own_tail, own_slots[4];
    atomic {
        do
        :: pushes + calls > 0 ->
            if
            :: pushes -> pushes--; make_goroutine()
            :: else ->
                calls--;
                if
                :: make_goroutine()
                :: make_goroutine(); run_queue_set_next()   /* wake */
                :: make_goroutine(); ring_push_front() /* queue_put_first */
                :: pick_next(); when(g) receive(g) fi
                fi
            fi;
            when(g) queue_put_in() fi
        :: else -> break
        od;

        await(thieves_left == 0);
        do
        :: pick_next();
           if :: g -> receive(g) :: else -> break fi
        od;
        for (i : 1 .. GOROUTINES) {
            check(queued[i] == stolen[i], "a goroutine was lost")
        }
    }
}

proctype thief(byte attempts) {
    GRAB_LOCALS;
    atomic {
        do
        :: attempts > 0 -> attempts--; ring_grab()
        :: attempts > 0 -> attempts--; run_queue_steal_next()
        :: else -> break
        od;
        thieves_left--;
        finish()
    }
}

init {
    byte i;
    atomic {
        size = (SCENARIO(batches) -> 4 : 2);
        thieves_left = (SCENARIO(two_thieves) -> 2 : 1);
        declare_atomic(NEXT, ANYONE);
        declare_atomic(HEAD, ANYONE);
        declare_atomic(TAIL, ANYONE);
        for (i : 0 .. size - 1) {
            declare_atomic(SLOT(i), ANYONE);
            declare_plain(SLOT_USE(i))
        }
        for (i : 1 .. GOROUTINES) {
            declare_plain(RECORD(i))
        }
        i = 0;
        start_threads(1 + thieves_left);
        if
        :: SCENARIO(one_thief) -> run owner(0, 5); run thief(2)
        :: SCENARIO(two_thieves) -> run owner(1, 3); run thief(1); run thief(1)
        :: SCENARIO(batches) -> run owner(3, 3); run thief(2)
        fi
    }
}
