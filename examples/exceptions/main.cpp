// C++ exceptions across waits. A goroutine may wait inside a handler, or in a destructor during
// unwinding, and come back on another thread: the exception in flight is still its own.
#include <goro.hpp>

#include <array>
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <string>
#include <vector>

using namespace std::chrono_literals;

struct Order {
    int number = 0;
    int unwinding = 0; // how many exceptions were in flight after its clean-up had waited
};

class Reservation
{
    Order &order;

  public:
    explicit Reservation(Order &reserved) : order(reserved)
    {
    }

    ~Reservation()
    {
        goro_sleep(GORO_MS); // stands for releasing it over the network
        order.unwinding = std::uncaught_exceptions();
    }
};

static void place(Order &order)
{
    try {
        Reservation reservation{order};
        goro::sleep_for(1ms);
        if (order.number % 2 == 1)
            throw std::runtime_error("item " + std::to_string(order.number) + " is out of stock");
    } catch (...) {
        goro::sleep_for(1ms); // others throw and catch on this thread meanwhile
        throw;
    }
}

int main()
{
    std::array<Order, 6> orders;
    std::vector<goro::task<void>> tasks;
    int count = 0;
    for (Order &order : orders) {
        order.number = ++count;
        tasks.push_back(goro::async([&order] { place(order); }));
    }

    for (size_t i = 0; i < orders.size(); i++) {
        std::string outcome = "placed";
        try {
            tasks[i].get(); // throws what the task did
        } catch (const std::runtime_error &error) {
            outcome = error.what();
        }
        std::printf("order %d, %d in flight: %s\n", orders[i].number, orders[i].unwinding,
                    outcome.c_str());
    }
}
