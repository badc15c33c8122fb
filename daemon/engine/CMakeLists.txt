spectrad_library(engine
  SOURCES block_cutter.cpp worker_group.cpp deadlines.cpp delivery.cpp devices.cpp dispatcher.cpp engine.cpp event_joiner.cpp hit_runs.cpp
          host_memory.cpp known_answer.cpp memory_budget.cpp region_pool.cpp result_order.cpp ring.cpp
          slab_rounds.cpp stream_state.cpp supervisor.cpp watchdog.cpp work.cpp worker_process.cpp
  USES spectrad_link spectrad_log Threads::Threads)
