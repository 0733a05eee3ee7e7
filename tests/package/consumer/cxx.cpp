// A program on the installed goro.hpp.
#include <goro.hpp>

#include <iostream>
#include <string>

int main()
{
    goro::chan<std::string> numbers;
    goro::scope scope;
    scope.go([numbers] {
        for (int i = 1; i <= 100; i++)
            numbers.send(std::to_string(i));
        numbers.close();
    });
    int sum = 0;
    for (const std::string &number : numbers)
        sum += std::stoi(number);
    std::cout << sum << '\n';
}
