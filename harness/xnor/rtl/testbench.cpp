// Plays both sides of an AXI DMA to the accelerator. simulation.py is the other end of the pipes.

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <unistd.h>
#include <vector>

#include "Vxnor_accelerator.h"
#include "verilated.h"
#if VM_TRACE
#include "verilated_vcd_c.h"
#endif

namespace {

struct Order {
    uint64_t images, input_beats, output_beats;  // the beats of one image
    uint64_t patience;                           // cycles in which no beat moves
    uint64_t longest_stall;                      // 0 for no stalls
    uint64_t reset_after;                        // cycles; 0 for never
    uint64_t seed;
};

enum Ending : uint64_t { COMPLETE, WAS_RESET, HUNG, WITHDREW_A_BEAT };

struct Mark {
    uint64_t cycle, tlast;
};

// Many short pauses, and in about every other image one that may outlast the whole pipeline.
class Stalls {
  public:
    Stalls(std::mt19937_64& random, uint64_t longest, uint64_t beats)
        : random_(random), longest_(longest), beats_(beats) {
        after_beat();
    }
    void after_beat() {
        if (!longest_) return;
        left_ = random_() % 2 ? 0 : random_() % 4;
        if (random_() % (2 * beats_) == 0) left_ = random_() % longest_;
    }
    bool goes_on() {
        if (!left_) return true;
        --left_;
        return false;
    }

  private:
    std::mt19937_64& random_;
    uint64_t longest_, beats_, left_ = 0;
};

class Bench {
  public:
    static constexpr size_t INPUT_BYTES = sizeof(Vxnor_accelerator::s_axis_tdata);
    static constexpr size_t OUTPUT_BYTES = sizeof(Vxnor_accelerator::m_axis_tdata);

    std::vector<uint8_t> output;
    std::vector<Mark> marks;

    explicit Bench(VerilatedContext* context) : top_(context) {
#if VM_TRACE
        top_.trace(&waveform_, 99);
        waveform_.open(std::getenv("WAVEFORM"));
#endif
        reset();
    }

    void flush() {
#if VM_TRACE
        waveform_.flush();
#endif
    }

    Ending transfer(const Order& order, const std::vector<uint8_t>& input) {
        std::mt19937_64 random(order.seed);
        Stalls sender(random, order.longest_stall, order.input_beats);
        Stalls receiver(random, order.longest_stall, order.output_beats);
        const uint64_t to_send = order.images * order.input_beats;
        uint64_t sent = 0, last_moved = 0;
        uint8_t waiting_beat[OUTPUT_BYTES];
        bool is_waiting = false, waiting_tlast = false;
        output.clear();
        marks.clear();

        for (uint64_t cycle = 1; marks.size() < order.images * order.output_beats; ++cycle) {
            if (cycle == order.reset_after) return reset(), WAS_RESET;
            if (cycle - last_moved > order.patience + order.longest_stall) return HUNG;
            top_.s_axis_tvalid = sent < to_send && sender.goes_on();
            // Without TVALID the other lines mean nothing, so they show the first beat, or the last.
            const uint64_t shown = top_.s_axis_tvalid ? sent : cycle % 2 * (to_send - 1);
            std::memcpy(static_cast<void*>(&top_.s_axis_tdata), &input[shown * INPUT_BYTES], INPUT_BYTES);
            top_.s_axis_tlast = shown == to_send - 1;
            // A receiver may wait for TVALID before it raises TREADY.
            top_.m_axis_tready = (!order.longest_stall || top_.m_axis_tvalid) && receiver.goes_on();
            set_clock(0);

            const auto* beat = reinterpret_cast<const uint8_t*>(&top_.m_axis_tdata);
            if (is_waiting && (!top_.m_axis_tvalid || top_.m_axis_tlast != waiting_tlast ||
                               std::memcmp(beat, waiting_beat, OUTPUT_BYTES)))
                return WITHDREW_A_BEAT;
            is_waiting = top_.m_axis_tvalid && !top_.m_axis_tready;
            waiting_tlast = top_.m_axis_tlast;
            std::memcpy(waiting_beat, beat, OUTPUT_BYTES);

            if (top_.s_axis_tvalid && top_.s_axis_tready) {
                ++sent;
                sender.after_beat();
                last_moved = cycle;
            }
            if (top_.m_axis_tvalid && top_.m_axis_tready) {
                output.insert(output.end(), beat, beat + OUTPUT_BYTES);
                marks.push_back({cycle, top_.m_axis_tlast});
                receiver.after_beat();
                last_moved = cycle;
            }
            set_clock(1);
        }
        return COMPLETE;
    }

  private:
    Vxnor_accelerator top_;
#if VM_TRACE
    VerilatedVcdC waveform_;
    uint64_t time_ = 0;
#endif

    void set_clock(bool level) {
        top_.aclk = level;
        top_.eval();
#if VM_TRACE
        waveform_.dump(time_ += 5000);  // in picoseconds, for a clock of 100 MHz
#endif
    }

    // One cycle of it has to be enough.
    void reset() {
        top_.aresetn = top_.s_axis_tvalid = top_.m_axis_tready = 0;
        set_clock(0);
        set_clock(1);
        top_.aresetn = 1;
    }
};

template <typename T>
void put(FILE* file, const std::vector<T>& items) {
    std::fwrite(items.data(), sizeof(T), items.size(), file);
    std::fflush(file);
}

}  // namespace

int main() {
    // Verilator prints its warnings on standard output.
    FILE* replies = fdopen(dup(STDOUT_FILENO), "wb");
    dup2(STDERR_FILENO, STDOUT_FILENO);
    std::setvbuf(stdout, nullptr, _IONBF, 0);

    VerilatedContext context;
    context.randReset(2);  // registers and memories start with noise
    context.randSeed(1);
    context.traceEverOn(VM_TRACE);
    Bench bench(&context);
    put<uint64_t>(replies, {Bench::INPUT_BYTES, Bench::OUTPUT_BYTES});

    Order order;
    while (std::fread(&order, sizeof order, 1, stdin) == 1) {
        std::vector<uint8_t> input(order.images * order.input_beats * Bench::INPUT_BYTES);
        if (std::fread(input.data(), 1, input.size(), stdin) != input.size()) break;
        const Ending ending = bench.transfer(order, input);
        bench.flush();
        put<uint64_t>(replies, {ending, bench.marks.size()});
        put(replies, bench.marks);
        put(replies, bench.output);
    }
}
