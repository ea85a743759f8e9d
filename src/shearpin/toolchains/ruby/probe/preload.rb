# This file runs first in every Ruby that a check starts. It records the results of Minitest and RSpec.
# It requires no library, because that could activate a version of a gem that the project's Gemfile forbids.
module ShearpinProbe
  # A recording of one run of a test runner, with one JSON event on each line.
  class Recording
    def initialize(tool)
      # Tests may freeze `Time.now` or replace `File`'s methods, so read the clock directly and open the file now.
      time = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
      @file = File.open("#{ENV["SHEARPIN_REPORTS"]}/#{time}-#{Process.pid}.#{tool}.events", "ab")
      @file.sync = true
      add(kind: "start", path: Dir.pwd)
    end

    def add(event)
      @file.write("{#{event.compact.map { |key, value| "\"#{key}\":#{encode(value)}" }.join(",")}}\n")
    end

    private

    def encode(value)
      return value.to_s unless value.is_a?(String)

      text = value[0, 20_000].dup.force_encoding("UTF-8").scrub
      "\"#{text.gsub(/["\\\x00-\x1f]/) { |character| format("\\u%04x", character.ord) }}\""
    end
  end

  # This module is prepended to Minitest::CompositeReporter, which passes each result on to all other reporters.
  module MinitestHook
    def start(*)
      @shearpin = ShearpinProbe.start("minitest")
      super
    end

    def record(result)
      ShearpinProbe.quietly { @shearpin&.add(ShearpinProbe.describe_minitest(result)) }
      super
    rescue Interrupt
      # Rails stops at the first failure by raising this from its reporter.
      @shearpin_stopped = true
      raise
    end

    def report(*)
      ShearpinProbe.quietly { @shearpin&.add(kind: "end", complete: !@shearpin_stopped) }
      super
    end
  end

  # This module is prepended to RSpec::Core::Reporter.
  module RSpecHook
    def example_finished(example)
      ShearpinProbe.quietly { shearpin&.add(ShearpinProbe.describe_rspec(example)) }
      super
    end

    def start(expected_count, *)
      @shearpin_expected = expected_count
      shearpin
      super
    end

    def notify_non_example_exception(error, context)
      kind = context.include?("while loading") ? "broken" : "error"
      file = context[/while loading (.+)\.$/, 1]
      ShearpinProbe.quietly { shearpin&.add(kind: kind, file: file, **ShearpinProbe.describe_error(error)) }
      super
    end

    def finish(*)
      # If the code under test calls `exit`, RSpec counts the example but gives it no result, and exits with
      # the status that was passed to `exit`. Record such an example here, as failed.
      unfinished = examples.reject { |example| example.execution_result.status }
      unfinished.each { |example| ShearpinProbe.quietly { shearpin&.add(ShearpinProbe.describe_rspec(example)) } }
      complete = examples.size >= (@shearpin_expected || 0) && !RSpec.world.wants_to_quit
      ShearpinProbe.quietly { shearpin&.add(kind: "end", complete: complete) }
      super
    end

    private

    def shearpin
      @shearpin ||= ShearpinProbe.start("rspec")
    end
  end

  HOOKS = { "Minitest::CompositeReporter" => MinitestHook, "RSpec::Core::Reporter" => RSpecHook }.freeze
  # A class may redefine `name`, so call the original.
  MODULE_NAME = Module.instance_method(:name)
  # The programs that load Minitest's tests: Rake's loader, or a test file itself.
  TEST_PROGRAM = %r{rake_test_loader\.rb$|_test\.rb$|(^|/)test_[^/]*\.rb$}

  class << self
    def install
      pid = Process.pid
      @watcher = TracePoint.new(:end) do |point|
        hook = HOOKS[MODULE_NAME.bind(point.self).call]
        point.self.prepend(hook) if hook
      end
      @watcher.enable
      at_exit { record_load_error($!) if Process.pid == pid }
    end

    # Only the first runner gets a recording, and the programs that its tests start get none.
    def start(tool)
      return unless ENV.delete("SHEARPIN_RECORD")

      @watcher.disable
      options = ENV["PYTEST_ADDOPTS"].to_s.sub(ENV.delete("SHEARPIN_ADDOPTS").to_s, "").strip
      ENV["PYTEST_ADDOPTS"] = options.empty? ? nil : options
      quietly { Recording.new(tool) }
    end

    # A fault in the probe must not change the run. The runner's printed output is read instead.
    def quietly
      yield
    rescue StandardError
      nil
    end

    def describe_minitest(result)
      file, line = result.source_location
      event = { kind: "test", file: file, line: line, name: "#{result.klass}::#{result.name}" }
      # Remove the number that Minitest gives each test of a `describe` block. Otherwise adding a test would
      # rename all the tests after it.
      event[:name] = event[:name].sub(/::test_\d{4}_/, "::")
      return event.merge(status: "skipped") if result.skipped?
      return event.merge(status: "passed") if result.passed?

      error = result.failure.respond_to?(:error) ? result.failure.error : result.failure
      event.merge(describe_error(error), kind: error.is_a?(SyntaxError) ? "broken" : "test")
    end

    def describe_rspec(example)
      details = example.metadata
      groups = example.example_group.parent_groups.reverse.map(&:description)
      # RSpec names an example that has no description after its last matcher, which changes with the result.
      title = details[:description_args].empty? ? "example" : example.description
      status = { passed: "passed", pending: "skipped" }.fetch(example.execution_result.status, "failed")
      event = { kind: "test", file: details[:rerun_file_path], name: [*groups, title].join(" > "), status: status }
      event.update(path: details[:absolute_file_path], line: details[:line_number])
      return event unless status == "failed"

      error = example.execution_result.exception
      event.merge(error ? describe_error(error) : { message: "the process exited during this example" })
    end

    def describe_error(error)
      trace = [*(error.message if error.is_a?(SyntaxError)), *error.backtrace].join("\n")
      { message: "#{error.class}: #{error.message.strip}", trace: trace }
    end

    private

    # Minitest runs no test if a file fails to load, and Ruby then ends with that file's error.
    def record_load_error(error)
      return if error.nil? || error.is_a?(SystemExit) || error.is_a?(SignalException)
      return unless defined?(Minitest::Test) || TEST_PROGRAM.match?($PROGRAM_NAME)

      recording = start("minitest")
      recording&.add(kind: "broken", **describe_error(error))
      recording&.add(kind: "end", complete: false)
    end
  end
end

ShearpinProbe.install if ENV["SHEARPIN_RECORD"] && ENV["SHEARPIN_REPORTS"]
