# shellcheck shell=bash
# usage: openssl.sh TLS_PEER
source "$(dirname "$0")/../examples/common.sh"
peer=$1

new_key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes)
openssl req -x509 "${new_key[@]}" -subj /O=root -keyout root.key -out root.pem 2>/dev/null

# certify NAME HOST DAYS
certify() {
    openssl req "${new_key[@]}" -subj /O=test -addext "subjectAltName=DNS:$2" -keyout "$1.key" |
        openssl x509 -req -CA root.pem -CAkey root.key -copy_extensions copy -days "$3" -out "$1.pem"
} 2>/dev/null
certify good localhost 1
certify misnamed other.test 1
certify expired localhost -1

# dial NAME OPTION...: prints what our client makes of s_server, which reverses each line.
dial() {
    local line
    exec 3< <(exec timeout 50 openssl s_server -accept 127.0.0.1:0 -naccept 1 -rev \
        -cert "$1.pem" -key "$1.key" "${@:2}" 2>/dev/null)
    while read -r line <&3 && [[ $line != ACCEPT* ]]; do :; done
    "$peer" dial "localhost:${line##*:}" root.pem || true
}
expect "TLS 1.2" stressed "$(dial good -tls1_2)"
expect "TLS 1.3" stressed "$(dial good -tls1_3)"
expect "a wrong name" "Key was rejected by service: hostname mismatch" "$(dial misnamed)"
expect "an expired certificate" "Key has expired: certificate has expired" "$(dial expired)"
expect "TLS 1.1" "Protocol error: tlsv1 alert protocol version" \
    "$(dial good -tls1_1 -cipher DEFAULT@SECLEVEL=0)"

# serve NAME OPTION...: prints what s_client was answered, and then what our server heard.
serve() {
    local port
    exec 3< <(exec timeout 50 "$peer" serve "$1.pem" "$1.key")
    read -r port <&3
    openssl s_client -connect "127.0.0.1:$port" -CAfile root.pem -verify_hostname localhost \
        -verify_return_error -quiet "${@:2}" <<<question 2>/dev/null || echo refused
    cat <&3
}
expect "TLS 1.2" $'answer\nquestion' "$(serve good -tls1_2)"
expect "TLS 1.3" $'answer\nquestion' "$(serve good -tls1_3)"
[[ $(serve misnamed) == $'refused\nProtocol error: '*"alert bad certificate" ]] || fail "a wrong name"
[[ $(serve expired) == $'refused\nProtocol error: '*"alert certificate expired" ]] || fail "expired"

expect_failure 1 "No such file" "$peer" serve missing.pem good.key
expect_failure 1 "key values mismatch" "$peer" serve good.pem expired.key
openssl ec -in good.key -aes128 -passout pass:secret -out locked.key 2>/dev/null
expect_failure 1 "Invalid argument" "$peer" serve good.pem locked.key
