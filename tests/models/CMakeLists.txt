# See README.md.

# For the project's warnings and clang-tidy. build.sh compiles its own, without this build's flags.
add_library(model_memory OBJECT memory.c)

if(NOT GORO_PLAIN_BUILD)
  return()
endif()

goro_script_test(models.orders orders.sh ${PROJECT_SOURCE_DIR})
set_tests_properties(models.orders PROPERTIES LABELS model)

find_program(GORO_SPIN spin)
if(NOT GORO_SPIN)
  goro_skip(models spin)
  return()
endif()

function(model_check name)
  goro_script_test(models.${model}.${name} check.sh ${CMAKE_CURRENT_BINARY_DIR}/${model} ${ARGN}
    TIMEOUT 300)
  set_tests_properties(models.${model}.${name} PROPERTIES
    LABELS model FIXTURES_REQUIRED model_${model})
endfunction()

# model(NAME SCENARIO...): NAME.pml has no error in any of these. The lines after it are about it.
macro(model name)
  set(model ${name})
  goro_script_test(models.${model}.build build.sh ${model} ${CMAKE_CURRENT_BINARY_DIR}/${model}
    TIMEOUT 300 ENVIRONMENT CC=${CMAKE_C_COMPILER})
  set_tests_properties(models.${model}.build PROPERTIES LABELS model FIXTURES_SETUP model_${model})
  foreach(scenario ${ARGN})
    model_check(${scenario} ${scenario})
  endforeach()
endmacro()

# breaks(SCENARIO ERROR REMOVAL...): each removal by itself leads to the error.
function(breaks scenario error)
  foreach(removal ${ARGN})
    model_check(${scenario}.without_${removal} ${scenario} ${removal} "${error}")
  endforeach()
endfunction()

set(stuck "invalid end state") # Spin's words for a thread that waits for good

model(litmus message plain chain fences barrier total)
model_check(turns turns nothing "met every order of the steps")
foreach(cut_short too_deep too_many_writes)
  model_check(${cut_short} ${cut_short})
  set_tests_properties(models.litmus.${cut_short} PROPERTIES WILL_FAIL ON)
endforeach()
breaks(message "the flag overtook the message" release acquire)
breaks(plain "data race on the message" release acquire)
breaks(chain "the flag overtook the message" update)
breaks(fences "both missed the other's store" fence)
breaks(barrier "both missed the other's store" barrier)
breaks(total "both missed the other's store" total_store total_load)

model(run_queue one_thief two_thieves batches)
breaks(two_thieves "data race on a slot"
  push_acquire push_release grab_head_acquire grab_tail_acquire grab_release
  front_acquire front_retry_acquire front_release front_move_count)
breaks(two_thieves "the batch overflowed" grab_negative_check grab_length_check)
breaks(one_thief "data race on a goroutine"
  set_next_store_release set_next_exchange_release steal_next_acquire)
breaks(one_thief "a goroutine was taken twice" set_next_exchange take_next_exchange)

model(idle one_local one_shared two_local two_shared handoff
  short_kept short_stalled short_ended short_long_queue)
breaks(one_local "${stuck}"
  offer_fence remains_fence remains_local_look sleep_look listed_before_look undo_under_lock)
breaks(one_shared "${stuck}" remains_shared_look)
breaks(two_local "${stuck}" spinner_look)
breaks(handoff "${stuck}" idle_recheck)
breaks(short_kept "a short run woke a thread" short_skips_offer short_hides_queue)
breaks(short_stalled "${stuck}" stall_ends_short_runs round_recheck next_round)
breaks(short_ended "${stuck}" window_offer)
breaks(short_long_queue "${stuck}" long_queue_offer)

model(watch timer next_timer descriptor next_descriptor own_timer handoff given
  long_run watcher_leaves no_thread)
breaks(timer "nobody watches a timer" ensure_fence sleep_fence ensure_interrupts)
breaks(next_timer "nobody watches a timer" clear_until)
breaks(descriptor "nobody watches the poller" ensure_poller begin_fence)
breaks(next_descriptor "nobody watches the poller" clear_polls)
breaks(own_timer "nobody watches a timer" spare_ensures)
breaks(handoff "nobody watches a timer" idle_recheck ensure_wakes_spare)
breaks(given "a thread sleeps with a P" interrupt_poller)
breaks(long_run "nobody watches a timer" round_ensure long_needs_watcher)
breaks(watcher_leaves "sysmon is dormant while a P runs" take_notes_activity)
breaks(watcher_leaves "nobody watches a timer" round_ensure)
breaks(no_thread "nobody watches a timer" ensure_tells_sysmon dormant_recheck)

model(park nested deadline)
breaks(nested "${stuck}" park_fence park_recheck cancel_fence inner_cancel_fence open_inherits)
breaks(nested "a wait was ended twice" claim_cas withdraw_claim)
breaks(nested "a claim landed on the next wait" claim_under_lock dequeue)
breaks(nested "data race on wait_outcome" begin_release cancelled_acquire)
breaks(nested "data race on what preceded the cancel" settle_release cause_acquire)
breaks(nested "data race on the element" change_release state_acquire)
breaks(deadline "data race on the timer" timer_release timer_acquire)
breaks(deadline "data race on wait_outcome" timer_removal)

model(gate
  retake retake_fenced two_takers stop stop_fenced stop_deferred retake_and_stop stopper_retaken)
breaks(retake "a thread used a P that it had lost" membarrier compiler_fence retake_wait)
breaks(retake_fenced "a thread used a P that it had lost" others_fence enter_fence handle_fence)
breaks(two_takers "a thread used a P that it had lost" one_taker)
breaks(two_takers "a P was taken from the wrong thread" holder_recheck)
breaks(retake "a thread queued for a second P" regain_recheck)
breaks(retake "data race on the P"
  retake_recheck retake_acquire leave_release set_release clear_release enter_acquire
  actionable_acquire attach_release given_acquire)
breaks(stop "a running thread was not asked to stop" quiet_store_order quiet_load_order clear_first)
breaks(stop "data race on a goroutine's memory"
  membarrier epoch_change_order epoch_load_order resume_release thaw_recheck quiet_release
  stopped_quiet_acquire stopped_gate_acquire stopped_gate_check)
breaks(stop_deferred "data race on a goroutine's memory" inside_first enable_release defers_acquire)
breaks(stop_deferred "a stopped thread had no saved registers" defers_before_stopped)
breaks(retake_and_stop "data race on a goroutine's memory" wake_recheck)
breaks(stopper_retaken "${stuck}" stopper_keeps_proc)
