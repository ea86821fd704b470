/* A client written from docs/shm-layout.md. `client NAME TEXT...` sends each text and prints each reply. */

#define _GNU_SOURCE
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>

enum { CLIENT_ASLEEP = 0, SERVER_ASLEEP = 128, SLOTS_USED = 256, SLOT = 384, SLOT_LEN = 8256 };
enum { INLINE = 56, NEAR = 4096, WINDOW = 1 << 28, REQUEST = 1, REPLY = 2 };

struct greeting {
    char magic[8];
    uint32_t layout;
    int32_t refusal;
    char contract[1024];
};

static int connection;
static char *segment, *windows;

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static _Atomic uint64_t *word(size_t offset) { return (_Atomic uint64_t *)(segment + offset); }

static char *map(int file, off_t offset, size_t len) {
    char *start = mmap(NULL, len, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset);
    require(start != MAP_FAILED, "mmap");
    return start;
}

static void meet(const char *name) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int len = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "tightloop-shm/%s", name);
    socklen_t address_len = offsetof(struct sockaddr_un, sun_path) + 1 + len;
    connection = socket(AF_UNIX, SOCK_STREAM, 0);
    require(connect(connection, (struct sockaddr *)&address, address_len) == 0, "connect");

    struct greeting greeting;
    int passed[2];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof passed)];
    struct iovec buffer = {&greeting, sizeof greeting};
    struct msghdr message = {
        .msg_iov = &buffer, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
    require(recvmsg(connection, &message, 0) == sizeof greeting, "the greeting");
    require(!memcmp(greeting.magic, "TLOOPSHM", 8) && greeting.layout == 1, "the layout");
    require(!greeting.refusal && CMSG_FIRSTHDR(&message), "admission");
    require(!strncmp(greeting.contract, "version 0: bytes -> bytes", 1024), "the contract");
    memcpy(passed, CMSG_DATA(CMSG_FIRSTHDR(&message)), sizeof passed);

    /* One call at a time needs only slot 0 and its two windows. */
    segment = map(passed[0], 0, SLOT + SLOT_LEN);
    windows = map(passed[0], WINDOW, 2 * (size_t)WINDOW);
    *word(SLOTS_USED) = 1;
}

static char *payload(size_t len, int is_reply) {
    if (len <= INLINE) return segment + SLOT + 8;
    return len <= NEAR ? segment + SLOT + 64 + is_reply * NEAR : windows + is_reply * WINDOW;
}

/* C's default atomics are sequentially consistent, which gives the store-to-load order. */
static void call(uint32_t number, const char *text) {
    uint64_t len = strlen(text), request = REQUEST | len << 3 | (uint64_t)number << 32, answer;
    memcpy(payload(len, 0), text, len);
    *word(SLOT) = request;
    if (atomic_exchange(word(SERVER_ASLEEP), 0)) send(connection, "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);

    for (;;) {
        *word(CLIENT_ASLEEP) = 1;
        if ((answer = *word(SLOT)) != request) break;
        char wake_ups[64];
        require(recv(connection, wake_ups, sizeof wake_ups, 0) > 0, "the server's life");
    }
    len = (uint32_t)answer >> 3;
    require((answer & 7) == REPLY && answer >> 32 == number && len <= WINDOW, "the reply");
    fwrite(payload(len, 1), 1, len, stdout);
    putchar('\n');
}

int main(int count, char **words) {
    require(count > 1, "a name");
    meet(words[1]);
    for (int index = 2; index < count; index++) call(index - 2, words[index]);
}
