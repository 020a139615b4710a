# frozen_string_literal: true

# The same as till.py, which says what it does.

TURNS = Integer(ENV.fetch('TURNS', 4000))
DEPTH = 250
SPANS = [] # rubocop:disable Style/MutableConstant
STATE = { random: 1, made: 0 } # rubocop:disable Style/MutableConstant

# Some releases keep the parent's native_thread_id after a fork.
def thread_id
  Thread.current == Thread.main ? Process.pid : Thread.current.native_thread_id
end

def spin(calls)
  clock = Process::CLOCK_MONOTONIC
  start = Process.clock_gettime(clock, :nanosecond)
  turn = 0
  turn += 1 while turn < TURNS
  finish = Process.clock_gettime(clock, :nanosecond)
  SPANS << [thread_id, start, finish, "#{calls};spin"]
end

class Till
  def scan
    spin('checkout;scan')
  end

  def price
    'a' =~ /a/
    spin('checkout;price')
  end

  def self.pack
    spin('checkout;pack')
  end
end

def checkout
  draw = (STATE[:random] = STATE[:random] * 48_271 % 2_147_483_647) % 10
  if draw < 5
    Till.new.scan
  elsif draw < 8
    Till.new.price
  else
    Till.pack
  end
end

def größe
  价格
end

def 价格
  spin('größe;价格')
end

def descend(depth = DEPTH)
  return descend(depth - 1) if depth > 1

  turn = 0
  spin((['descend'] * DEPTH).join(';')) while (turn += 1) <= 20
end

module Shop
  class Shelf
    def produce
      yield
    end
  end
end

def consume
  Shop::Shelf.new.produce { spin('consume;produce;consume') }
end

def serve
  turn = 0
  while (turn += 1) <= 50
    spin('serve')
    Fiber.yield
  end
end

def take_turns
  fibers = Array.new(2) { Fiber.new { serve } }
  51.times { fibers.each(&:resume) }
end

def called_back
  bridge_right
  spin('call_relay;called_back')
end

def call_left
  bridge_left
end

def call_relay
  bridge_relay(:called_back)
end

def cross
  call_left
  call_relay
end

def knocked; end

def knock
  bridge_knock(:knocked, 100_000)
end

def cross_deeply(depth = DEPTH)
  return [depth - 1].each { |rest| cross_deeply(rest) } if depth > DEPTH - 60

  20.times { cross }
end

def make
  count = STATE[:made] += 1
  made = Object.const_set("Made#{count}", Class.new)
  source = "#{"\n" * (count % 7)}def made_#{count}\n spin('make;made_#{count}')\nend"
  made.class_eval(source, "made_#{count}.rb", 1)
  made.new.send("made_#{count}")
  Object.send(:remove_const, "Made#{count}")
  GC.start(full_mark: false) if (count % 20).zero?
end

def collect
  GC.start
end

def doze
  sleep 0.05
end

def cpu_time
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

def repeat(work, seconds)
  finish = cpu_time + seconds
  10.times { send(work) } while cpu_time < finish
end

def save
  File.open('spans', 'a') { |out| SPANS.each { |span| out.puts(span.join(' ')) } }
  SPANS.clear
end

def in_threads(seconds)
  (seconds / 0.2).round.times { Array.new(2) { Thread.new { repeat('checkout', 0.1) } }.each(&:join) }
end

def in_children(seconds)
  (seconds / 0.2).round.times do
    Process.wait(fork do
      repeat('checkout', 0.2)
      save
      exit!(0)
    end)
  end
end

def obey(name, seconds)
  case name
  when 'in_threads', 'in_children' then send(name, Float(seconds))
  when 'doze' then (Float(seconds) / 0.05).round.times { doze }
  else repeat(name, Float(seconds))
  end
  save
end

def wait_for_order
  puts 'ready'
  $stdout.flush
  $stdin.gets&.force_encoding('UTF-8')&.split
end

require './bridge' if File.exist?('bridge.so')
if ARGV.empty?
  while (order = wait_for_order)
    obey(*order)
  end
else
  obey(*ARGV)
end
