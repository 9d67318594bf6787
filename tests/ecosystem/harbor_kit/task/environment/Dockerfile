FROM debian-base
WORKDIR /app
COPY first numbers
RUN seq 10 >>numbers
ENV UNIT=apples
