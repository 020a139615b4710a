# frozen_string_literal: true

# Two threads take two locks in opposite orders.
def take_both(first, second)
  first.lock
  Thread.pass until second.locked?
  second.lock
end

def transfer(accounts, ledger)
  take_both(accounts, ledger)
end

def audit(accounts, ledger)
  take_both(ledger, accounts)
end

locks = [Mutex.new, Mutex.new]
Thread.new { transfer(*locks) }
Thread.new { audit(*locks) }
puts 'ready'
$stdout.flush
$stdin.read
