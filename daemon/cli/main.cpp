// The command line of `spectrad`.
#include <CLI/CLI.hpp>

#include "daemon/cli/commands.hpp"
#include "daemon/cli/flag_helps.hpp"
#include "daemon/cli/man_page.hpp"
#include "daemon/cli/orders.hpp"
#include "daemon/cli/program.hpp"
#include "daemon/cli/signals.hpp"
#include "daemon/cli/starters.hpp"
#include "daemon/control/control.hpp"
#include "daemon/formats/output_format.hpp"
#include "daemon/io/transports.hpp"
#include "daemon/log/log.hpp"
#include "pipeline/base/text.hpp"
#include "pipeline/base/values.hpp"

namespace spectrad {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "spectrad " SPECTRAD_VERSION);
    app_.require_subcommand(0, 1);
    app_.add_flag_callback("--man-page",
                           [this] {
                             fmt::print("{}", man_page(helps()));
                             throw CLI::Success();
                           })
        ->group("");
    add_init_and_doctor();
    add_serve_and_check();
    add_process();
    add_send();
    add_tail_and_status();
    add_demo_and_bench();
    add_drill();
    add_drain();
    add_reload();
    add_set();
    add_listings();
  }

  int run(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::ParseError& error) {
      if (error.get_exit_code() != 0) refuse_unknown_word();
      return app_.exit(error) == 0 ? 0 : 2;
    }
    if (!app_.get_subcommands().empty()) return status_;
    fmt::print(stderr, "{}", app_.help());
    return 2;
  }

 private:
  // A mistyped command or flag is answered as a mistyped key is.
  void refuse_unknown_word() const {
    const std::vector<CLI::App*> chosen = app_.get_subcommands();
    const std::vector<std::string> extras = app_.remaining(true);
    if (extras.empty() || (!chosen.empty() && !extras.front().starts_with("--"))) return;
    std::vector<std::string> known;
    for (const CLI::App* command : app_.get_subcommands({})) {
      if (chosen.empty()) known.push_back(command->get_name());
    }
    for (const CLI::Option* option : (chosen.empty() ? &app_ : chosen.front())->get_options()) {
      for (const std::string& name : option->get_lnames()) known.push_back("--" + name);
    }
    const std::string word = extras.front().substr(0, extras.front().find('='));
    throw Refusal(fmt::format("unknown {} {}{}", word.starts_with('-') ? "flag" : "command",
                              in_quotes(word), suggest(word, Words(known.begin(), known.end()))));
  }

  void add_flags(CLI::App* command, const std::vector<FlagHelp>& helps) {
    for (const FlagHelp& help : helps) {
      const auto set = [this, key = help.key](const std::string& text) { flags_.set(key, text); };
      command->add_option_function<std::string>(flag_name(help.key), set, help.text)
          ->type_name(help.value);
    }
  }

  std::vector<CommandHelp> helps() const {
    std::vector<CommandHelp> commands;
    for (const CLI::App* command : app_.get_subcommands({})) {
      CommandHelp& help =
          commands.emplace_back(CommandHelp{command->get_name(), command->get_description()});
      for (const CLI::Option* option : command->get_options()) {
        if (option == command->get_help_ptr()) continue;
        const std::string type = option->get_positional() ? "" : option->get_type_name();
        help.arguments.emplace_back(
            option->get_name(false, true) + " " + type.substr(0, type.find(':')),
            option->get_description());
      }
    }
    return commands;
  }

  Address address() const { return as_address(text_setting("ADDRESS", "the address", address_)); }

  void add_layout_flags(CLI::App* command) {
    add_flags(command, layout_flags);
    command->add_flag_callback(
        "--iq", [this] { flags_.set("iq", "true"); }, "Take a file's pairs of channels as I and Q");
    command->add_flag_callback(
        "--bare", [this] { flags_.set("bare", "true"); },
        "Take every byte as a sample's, even of what looks like a header");
  }

  void add_signal_flags(CLI::App* command) {
    add_flags(command, signal_flags);
    command->add_flag_callback(
        "--counts", [this] { flags_.set("counts", "true"); },
        "Take integers as they are, unscaled");
  }

  void add_init_and_doctor() {
    CLI::App* command = app_.add_subcommand(
        "init", "Print a commented configuration for a recording, a radio or a kind of job");
    command->add_option("RECORDING", inputs_,
                        "Files, as for process; default: the job's usual input");
    const std::string jobs = join_words(starter_names(), "or") + "; default: spectrum or images";
    add_flags(command, {{"job", "KIND", jobs.c_str()},
                        {"soapy", "RADIO", "As `spectrad radios` prints it, such as driver=rtlsdr"},
                        {"rtl_tcp", "ADDRESS", "Of an rtl_tcp server, such as 127.0.0.1:1234"},
                        frame_flag});
    add_layout_flags(command);
    add_signal_flags(command);
    command->callback([this] { init(inputs_, flags_); });
    app_.add_subcommand("doctor", "Look at this machine; exit with 1 unless spectrad can run here")
        ->callback([this] {
          log::start(log::Style::command, log::Level::off);
          status_ = doctor() ? 0 : 1;
        });
  }

  void add_serve_and_check() {
    CLI::App* serving = app_.add_subcommand("serve", "Run the daemon");
    serving->add_option("CONFIG", path_, "A YAML file")->required();
    add_flags(serving, {trace_flag,
                        {"control", "PATH", "The control socket, in place of the configuration's"},
                        {"folder", "PATH",
                         "Where relative paths start from, in place of the file's own folder"}});
    serving->add_flag(
        "--while-stdin", while_stdin_,
        "Stop when the standard input closes, as it does when the program that holds it ends");
    serving->callback([this] {
      hold_signals();
      if (while_stdin_) stop_at_end_of_input();
      const auto read = [this](const Tunings& tunings) {
        Config config = load_config(path_, all_kinds(), tunings, flags_.path("folder"));
        config.trace = flags_.path("trace");
        if (flags_.has("control")) {
          config.control = flags_.path("control");
          config.control_place = "--control";
        }
        return config;
      };
      serve(read({}), {.read_again = read});
    });
    CLI::App* checking =
        app_.add_subcommand("check", "Validate a configuration, and say what it gives");
    checking->add_option("CONFIG", path_, "A YAML file")->required();
    checking->callback([this] { check(load_config(path_, all_kinds())); });
  }

  void add_process() {
    CLI::App* command = app_.add_subcommand(
        "process", "Turn files of samples into a file of results, or a picture");
    command
        ->add_option("INPUT", inputs_,
                     "SigMF, sound, .npy, TIFF, DADA, MRC or raw files; - is the standard input")
        ->required();
    command
        ->add_option("-o,--output", path_,
                     "The " + output_extensions() + " file to write or replace")
        ->required();
    add_layout_flags(command);
    add_signal_flags(command);
    add_flags(command, product_flags);
    command->add_flag_callback(
        "--values", [this] { flags_.set("values", "true"); },
        "Put the results into a .jsonl file too");
    add_flags(command, {devices_flag, trace_flag});
    command->add_flag("-q,--quiet", quiet_, "Show no progress and no summary");
    command->callback([this] {
      hold_signals();
      process(inputs_, path_, flags_, quiet_);
    });
  }

  void add_send() {
    CLI::App* command =
        app_.add_subcommand("send", "Stream a recording or a test signal to an input");
    command
        ->add_option(
            "INPUT", send_.inputs,
            "Files, as for process; -; tone, chirp or noise; or a generator as {...}. Then "
            "an address such as 127.0.0.1:7100, or a pool's nats://HOST:4222/STREAM")
        ->required();
    add_layout_flags(command);
    add_flags(command,
              {{"samples", "N", "Stop after so many"},
               {"protocol", "raw|framed",
                "As the input has it; framed resumes after a break. Default raw"},
               {"start_time", "TIME",
                "Framed, or to a pool: of the first sample, such as 2026-12-25T11:00:00Z"},
               {"connections", "N", "Framed: stripe the stream over so many; default 1"},
               {"keep", "SIZE", "Framed: samples kept in case the daemon crashes; default 256MiB"},
               {"patience", "TIME", "Framed, or to a pool: with a peer that has gone; default 60s"},
               token_flag,
               nats_flag});
    command->add_flag("--flat-out", send_.flat_out, "Do not keep to --sample-rate");
    command->add_flag("--repeat", send_.repeat, "Start the file again at its end");
    command->callback([this] {
      if (send_.inputs.size() < 2) throw CLI::RequiredError("ADDRESS");
      send_.address = send_.inputs.back();
      send_.inputs.pop_back();
      send(send_, flags_);
    });
  }

  void add_tail_and_status() {
    CLI::App* tailing = app_.add_subcommand("tail", "Show a product's results as they come");
    tailing
        ->add_option(
            "ADDRESS", address_,
            "Of a listen output, such as 127.0.0.1:7101; or nats://HOST:4222/STREAM/PRODUCT")
        ->required();
    tailing->add_option("--channel", tail_.channel, "Counted from 0")
        ->check(CLI::Range(Count{0}, limits::channels - 1));
    tailing->add_option("-n,--count", tail_.count, "Stop after so many results")
        ->check(CLI::Range(1, 2'000'000'000));
    add_flags(tailing, {token_flag, nats_flag});
    tailing->add_flag_callback(
        "--from-start", [this] { flags_.set("from_start", "true"); },
        "Begin with the oldest that the broker has");
    tailing->callback([this] {
      const std::optional<BrokerAddress> broker = flags_.broker(address_, 2);
      tail(broker ? WireReader(*broker, flags_.has("from_start"))
                  : WireReader(address(), flags_.token()),
           tail_);
    });
    CLI::App* asking =
        app_.add_subcommand("status", "Show a daemon's health; exit with 1 unless it is serving");
    asking->add_option("ADDRESS", address_, "Its http address; default " + address_);
    asking->add_flag("--json", json_, "Print /healthz as it is");
    add_flags(asking, {token_flag});
    asking->callback([this] {
      // The log gives the address as a URL.
      if (address_.starts_with("http://")) address_ = address_.substr(7, address_.find('/', 7) - 7);
      status_ = status(address(), flags_.token(), json_) ? 0 : 1;
    });
  }

  void add_demo_and_bench() {
    CLI::App* showing =
        app_.add_subcommand("demo", "Run the daemon on a test signal, and watch it");
    add_flags(showing,
              {devices_flag,
               {"http", "ADDRESS", "For the live page and the health; default: a free port"},
               {"listen", "ADDRESS", "For the results; default: a free port"},
               {"count", "N", "Stop after so many results"}});
    showing->callback([this] {
      hold_signals();
      log::start(log::Style::service,
                 ::isatty(STDOUT_FILENO) != 0 ? log::Level::warning : log::Level::info);
      demo(flags_);
    });
    CLI::App* measuring =
        app_.add_subcommand("bench", "Measure this machine's rates beside their ceilings");
    add_flags(measuring,
              {devices_flag,
               {"duration", "TIME", "Of each measurement; default 1s"},
               {"rounds", "N", "Default 3"},
               {"drills", "N", "Hangs, and crashes, to time the recovery from; default 20"},
               {"only", "PARTS",
                "Of rates, packets, striped-packets, files, sharing, antennas, channeliser, "
                "bursts, answers, peers, streams, latency, "
                "recovery, workloads, arrays, chains, pool and volume; default: all but chains and "
                "pool on a GPU, else rates and recovery"},
               {"rows", "TEXT",
                "Of rates, packets, antennas, bursts, answers, recovery and chains, only the rows "
                "that have this "
                "text, or one of "
                "several with | between them"},
               {"chains", "N", "How many random chains; default 100"},
               {"streams", "N", "How many slow streams; default 256"},
               {"engine", "auto|cufft", "cufft keeps to the general path"},
               {"cpu_threads", "N", "Of each CPU device; default 1"},
               {"python", "PROGRAM", "The one that has the peers; default python3"},
               {"volume", "N", "The edge of the volume that is cut into slabs; default 1024"},
               {"trace", "FILE", "Write a timeline of the last workload or volume"},
               {"soak", "TIME", "Instead, run so long at full rate with a drill every 5 s"}});
    measuring->callback([this] { bench(flags_); });
  }

  void add_drill() {
    CLI::App* command =
        app_.add_subcommand("drill", "Rehearse a device fault on a daemon with drills: true");
    command->add_option("FAULT", fault_, "hang, crash, error or wrong-result")->required();
    command->add_option("--device", device_, "As the health names it, such as cuda:0")->required();
    add_socket(command);
    command->callback([this] {
      const std::size_t fault = as_choice(text_setting("FAULT", "the fault", fault_),
                                          Words(fault_names.begin(), fault_names.end()));
      order(fmt::format("drill {} {}", fault_names.at(fault), device_));
    });
  }

  void add_drain() {
    for (const auto& [name, help] :
         {std::pair("drain", "Have a daemon let go of a device, for maintenance"),
          {"undrain", "Have a daemon use a drained device again"}}) {
      CLI::App* command = app_.add_subcommand(name, help);
      command->add_option("DEVICE", device_, "As the health names it, such as cuda:0")->required();
      add_socket(command);
      command->callback([this, command] { order(command->get_name() + " " + device_); });
    }
  }

  void add_reload() {
    CLI::App* command = app_.add_subcommand(
        "reload", "Have a daemon read its configuration again, and wait for the outcome");
    add_socket(command);
    command->callback([this] { order("reload"); });
  }

  void add_set() {
    CLI::App* command =
        app_.add_subcommand("set", "Change a parameter of a running daemon, from a sample on");
    command
        ->add_option("TARGET", set_.target,
                     "STREAM/PRODUCT/STAGE, such as vhf/wide/multiply#2; or STREAM/input")
        ->required();
    command->add_option("VALUES", set_.assignments, "Each as KEY=VALUE, such as file=gains.npy")
        ->required();
    command
        ->add_option("--at", set_.at,
                     "A sample, or a time such as 2026-12-25T11:00:00Z; default: the next to come")
        ->type_name("SAMPLE|TIME");
    add_socket(command);
    command->callback([this] {
      set_.folder = std::filesystem::current_path();
      order(to_order(set_));
    });
  }

  void add_listings() {
    CLI::App* listing =
        app_.add_subcommand("stages", "List the stages, or show the options of one");
    listing->add_option("NAME", stage_, "A stage, such as window; default: all");
    listing->callback([this] { print_stages(stage_); });
    app_.add_subcommand("schema", "Print a JSON Schema of the configuration, for editors")
        ->callback([] { print_schema(all_kinds()); });
    app_.add_subcommand("radios", "List the radios that SoapySDR finds")->callback(list_radios);
  }

  void add_socket(CLI::App* command) {
    command->add_option("--socket", path_, "The daemon's control socket; default: the user's own")
        ->type_name("PATH");
  }

  void order(const std::string& request) const {
    fmt::print("{}\n",
               ask_daemon(path_.empty() ? default_control_path().native() : path_, request));
  }

  CLI::App app_{"Turns streams of samples into spectra, on GPUs or the CPU.", "spectrad"};
  Flags flags_;
  std::string path_;
  bool while_stdin_ = false;
  std::string fault_;
  std::string device_;
  std::string address_ = "127.0.0.1:9470";
  std::vector<std::string> inputs_;
  std::string stage_;
  SetRequest set_;
  SendOptions send_;
  TailOptions tail_;
  bool quiet_ = false;
  bool json_ = false;
  int status_ = 0;
};

}  // namespace
}  // namespace spectrad

int main(int count, char** arguments) {
  return spectrad::run_program([&] { return spectrad::CommandLine().run(count, arguments); });
}
