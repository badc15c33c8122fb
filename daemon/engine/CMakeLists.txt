spectrad_library(engine
  SOURCES block_cutter.cpp copier.cpp deadlines.cpp delivery.cpp derived_ring.cpp devices.cpp dispatcher.cpp
          engine.cpp engine_changeover.cpp host_memory.cpp known_answer.cpp loans.cpp memory_budget.cpp
          product_cursor.cpp region_pool.cpp result_order.cpp result_order_deliveries.cpp
          revision.cpp ring.cpp ring_flags.cpp ring_hold.cpp ring_state.cpp running_sums.cpp slab_rounds.cpp
          stream_changes.cpp stream_state.cpp supervisor.cpp timeline.cpp watchdog.cpp work.cpp
          worker_group.cpp worker_process.cpp
  USES spectrad_link spectrad_log Threads::Threads)
